"""Git LFS pointers: the small text files that git stores in place of large ones."""

import hashlib
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from executor.code.attributes import ATTRIBUTES, temporary_repository
from executor.code.change import Change, States
from executor.code.files import EXECUTABLE, REGULAR, FileState, parents
from executor.code.git import object_reader
from executor.code.objects import entries_at, tree_entries

#: The modes of the files that git passes through a filter.
FILE_MODES = (REGULAR, EXECUTABLE)
#: git-lfs reads no more than this of a file to decide whether it is a pointer.
_POINTER_BYTES = 1024
_POINTER = re.compile(
    r"version (?:https://(?:git-lfs|hawser)\.github\.com/spec/v1|http://git-media\.io/v/2)\n"
    r"oid sha256:([0-9a-f]{64})\nsize (\+?[0-9]+|-0+)"
)


class Pointer(NamedTuple):
    """The SHA-256 and the size of the contents that a pointer stands for, which are its *object*."""

    oid: str
    size: int

    @classmethod
    def to(cls, data: bytes) -> "Pointer":
        """Return the pointer to these contents."""
        return cls(hashlib.sha256(data).hexdigest(), len(data))

    def encode(self) -> bytes:
        """Return the pointer as git-lfs writes it."""
        return (
            f"version https://git-lfs.github.com/spec/v1\noid sha256:{self.oid}\nsize {self.size}\n".encode()
        )


class ChangedPointers(NamedTuple):
    """The LFS files that a change touches, by path, as they are before it and after it."""

    before: dict[str, Pointer]
    after: dict[str, Pointer]


def read_pointer(state: FileState | None) -> Pointer | None:
    """Return the pointer that a file holds. It takes every spelling that git-lfs does, so none slips past."""
    if not state or state.mode not in FILE_MODES:
        return None
    lines = re.split(r"\r?\n", state.data[:_POINTER_BYTES].decode(errors="replace").strip())
    found = _POINTER.fullmatch("\n".join(line for line in lines if line and not line.startswith("ext-")))
    if not found:
        return None
    return Pointer(found[1], int(found[2])) if int(found[2]) else Pointer.to(b"")


def is_attributes_file(path: str) -> bool:
    """Return whether git reads attributes from this path."""
    return path.rpartition("/")[2] == ATTRIBUTES


def tracked_paths(root: Path, tree: str, paths: Collection[str]) -> set[str]:
    """Return those of the paths to which the attributes in `tree` give the LFS filter."""
    names = {f"{folder}/{ATTRIBUTES}".lstrip("/") for path in paths for folder in ("", *parents(path))}
    entries = entries_at(root, tree, names) if names else {}
    blobs = {name: entry.id for name, entry in entries.items() if name in names and entry.mode in FILE_MODES}
    if not blobs:
        return set()
    with object_reader(root) as objects:
        attributes = {name: found.data for name, blob in blobs.items() if (found := objects.read(blob))}
    if not any(b"lfs" in data for data in attributes.values()):
        return set()
    with temporary_repository(attributes) as repository:
        return {path for path, values in repository.values(paths, "filter").items() if values == ["lfs"]}


def pointers_at(root: Path, tree: str) -> dict[str, Pointer]:
    """Return every pointer that a checkout of `tree` would replace by its object."""
    files = {
        path: entry for path, entry in tree_entries(root, tree, "-r").items() if entry.mode in FILE_MODES
    }
    pointers = {}
    with object_reader(root) as objects:
        for path in sorted(tracked_paths(root, tree, files)):
            if (blob := objects.read(files[path].id)) and (pointer := read_pointer(FileState(blob.data))):
                pointers[path] = pointer
    return pointers


def changed_pointers(root: Path, change: Change, old: str, new: str) -> ChangedPointers:
    """Return the LFS files of a change from the tree `old` to the tree `new`.

    A change of attributes can turn a file that it does not touch into one, or back into plain text.
    """

    def among(states: States, tree: str) -> dict[str, Pointer]:
        found = {path: pointer for path, state in states.items() if (pointer := read_pointer(state))}
        return {path: found[path] for path in sorted(tracked_paths(root, tree, found))}

    before, after = among(change.before, old), among(change.after, new)
    if any(map(is_attributes_file, change.paths)):
        was, now = pointers_at(root, old), pointers_at(root, new)
        before |= {path: was[path] for path in was if path not in now and path not in change.before}
        after |= {path: now[path] for path in now if path not in was and path not in change.after}
    return ChangedPointers(before, after)
