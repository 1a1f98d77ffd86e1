"""Reads and rewrites git's tree objects along the touched paths only, whatever the repository's size."""

import hashlib
import re
import shutil
import zlib
from bisect import bisect_left
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from executor.code.errors import GitApplyError, UncommittedChangesError
from executor.code.files import move_file
from executor.code.git import ObjectReader, common_dir, hash_name

_FOLDER = 0o040000


class Entry(NamedTuple):
    """What a name in a tree stands for."""

    mode: int
    id: str


class HeadTree:
    """The commit at HEAD (None on a new branch), and its files."""

    def __init__(self, root: Path, objects: ObjectReader) -> None:
        self.algorithm = hash_name(root)
        self._store = common_dir(root) / "objects"
        self._objects = objects
        self._entry = re.compile(rb"[^\0]+\0.{%d}" % hashlib.new(self.algorithm).digest_size, re.DOTALL)
        self._listings: dict[str, list[bytes]] = {}
        head = objects.read("HEAD")
        self.commit = head.id if head else None
        self._top = Entry(_FOLDER, head.data.split(maxsplit=2)[1].decode()) if head else None

    def file(self, path: str) -> Entry | None:
        """The file, link or submodule at `path`."""
        *folders, name = path.encode().split(b"/")
        entry = self._top
        for folder in folders:
            entry = _find(self._listing(entry), folder + b"/")
        return _find(self._listing(entry), name)

    def write(self, files: Mapping[str, Entry | None], scratch: Path) -> str:
        """Store a tree like HEAD's with `files` put in or taken out, and return its id."""
        edits = {path.encode(): entry for path, entry in files.items()}
        return self._save(self._edited(self._top, edits, scratch), scratch)

    def _edited(
        self, folder: Entry | None, edits: Mapping[bytes, Entry | None], scratch: Path
    ) -> list[bytes]:
        listing = list(self._listing(folder))
        below: dict[bytes, dict[bytes, Entry | None]] = {}
        for path, entry in edits.items():
            name, slash, rest = path.partition(b"/")
            if slash:
                below.setdefault(name + slash, {})[rest] = entry
            else:
                _put(listing, name, entry)
        for key, inner_edits in below.items():
            inner = self._edited(_find(listing, key), inner_edits, scratch)
            _put(listing, key, Entry(_FOLDER, self._save(inner, scratch)) if inner else None)
        for name in {path.partition(b"/")[0] for path in edits}:
            if _find(listing, name) and _find(listing, name + b"/"):
                raise UncommittedChangesError(
                    f"{name.decode()} would be both a file and a folder in the commit. "
                    "Commit its removal first, or apply without a commit."
                )
        return listing

    def _listing(self, folder: Entry | None) -> list[bytes]:
        """A folder's raw entries, in git's order."""
        if not folder:
            return []
        if folder.id not in self._listings:
            if not (found := self._objects.read(folder.id)):
                raise GitApplyError(f"The repository lacks the tree {folder.id}. Run `git fsck`.")
            self._listings[folder.id] = self._entry.findall(found.data)
        return self._listings[folder.id]

    def _save(self, listing: list[bytes], scratch: Path) -> str:
        """Write a loose object, which spares a git process. Ids do not compress, so it is only framed."""
        body = b"".join(listing)
        data = b"tree %d\0%s" % (len(body), body)
        tree_id = hashlib.new(self.algorithm, data).hexdigest()
        target = self._store / tree_id[:2] / tree_id[2:]
        if not target.parent.is_dir():
            target.parent.mkdir(exist_ok=True)
            shutil.copymode(self._store, target.parent)
        if not target.exists():
            staged = scratch / tree_id
            staged.write_bytes(zlib.compress(data, 0))
            staged.chmod(0o444)
            move_file(staged, target)
        return tree_id


def _key(raw: bytes) -> bytes:
    """git sorts a folder as if its name ended in a slash."""
    mode, _, name = raw.partition(b"\0")[0].partition(b" ")
    return name + b"/" if int(mode, 8) == _FOLDER else name


def _find(listing: list[bytes], key: bytes) -> Entry | None:
    index = bisect_left(listing, key, key=_key)
    if index == len(listing) or _key(listing[index]) != key:
        return None
    label, _, object_id = listing[index].partition(b"\0")
    return Entry(int(label.partition(b" ")[0], 8), object_id.hex())


def _put(listing: list[bytes], key: bytes, entry: Entry | None) -> None:
    index = bisect_left(listing, key, key=_key)
    raw = [b"%o %s\0%s" % (entry.mode, key.rstrip(b"/"), bytes.fromhex(entry.id))] if entry else []
    listing[index : index + bool(_find(listing, key))] = raw
