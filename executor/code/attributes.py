"""Applies a repository's `.gitattributes`: line endings, `ident`, encodings and built-in merge drivers.

Git does the work, in a temporary repository that reads none of this machine's git settings. An attribute
can only name a filter or a merge driver, and settings say which program that is. So none can run there.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from executor.code.change import Change, Prepared, States
from executor.code.errors import GitApplyError, NoChangesError
from executor.code.files import EXECUTABLE, REGULAR, FileState, parents
from executor.code.git import git, object_reader
from executor.code.objects import write_tree
from executor.code.sources import Folder, Source
from executor.text import name_some

ATTRIBUTES = ".gitattributes"
#: The attributes that make a file on disk differ from the one that git stores.
CONVERSIONS = ("text", "eol", "crlf", "ident", "working-tree-encoding")
_NO_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "core.attributesFile",
    "GIT_CONFIG_VALUE_0": os.devnull,
    "GIT_ATTR_NOSYSTEM": "1",
}

#: The contents of files, by path.
Contents = Mapping[str, bytes]


@dataclass(frozen=True)
class TemporaryRepository:
    """A repository with git's default settings. Git must be run there with `env`."""

    root: Path
    env: Mapping[str, str]

    def git(self, *args: str, paths: Iterable[str] = ()) -> bytes:
        """Run git, with `paths` on its standard input in the form that `-z --stdin` reads."""
        listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
        return git(self.root, *args, input=listed, env=self.env)

    def write(self, files: Contents) -> None:
        """Write files into the working tree, except those with a path that git would refuse."""
        for path in filter(_is_inside, files):
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(files[path])

    def store(self, files: Contents) -> str:
        """Store files byte for byte, and return their tree."""
        return write_tree(self.root, "", {path: FileState(data) for path, data in files.items()})

    def values(self, paths: Iterable[str], *names: str) -> dict[str, list[str]]:
        """Return each path's values for these attributes, as `git check-attr` words them."""
        fields = os.fsdecode(self.git("check-attr", "-z", "--stdin", *names, paths=paths)).split("\0")[:-1]
        values: dict[str, list[str]] = {}
        for path, value in zip(fields[::3], fields[2::3], strict=True):
            values.setdefault(path, []).append(value)
        return values

    def converted(self, files: Contents) -> Contents:
        """Return those of the files that an attribute may convert."""
        values = self.values(files, *CONVERSIONS)
        return {path: data for path, data in files.items() if set(values[path]) - {"unspecified", "unset"}}


@contextmanager
def temporary_repository(
    attributes: Contents, like: str = "", objects: Path | None = None
) -> Iterator[TemporaryRepository]:
    """Yield a repository whose working tree holds these attribute files.

    `like` is any object id, which tells the hash function. With `objects`, it uses that folder of objects.
    """
    with tempfile.TemporaryDirectory(prefix="ricefactor-") as folder:
        env = {**_NO_SETTINGS, "GIT_DIR": f"{folder}/.git"}
        algorithm = "sha256" if len(like) == 64 else "sha1"
        git(Path(folder), "init", "--quiet", "--template=", f"--object-format={algorithm}", env=env)
        env |= {"GIT_OBJECT_DIRECTORY": str(objects.absolute())} if objects else {}
        repository = TemporaryRepository(Path(folder), env)
        repository.write(attributes)
        yield repository


def attribute_files(source: Source, paths: Iterable[str], changed: States | None = None) -> Contents:
    """Return the attribute files that apply to `paths`, once the `changed` files have replaced theirs."""
    folders = {folder for path in paths for folder in parents(path)}
    places = [ATTRIBUTES, *(f"{folder}/{ATTRIBUTES}" for folder in sorted(folders))]
    return _regular(
        {path: changed[path] if changed and path in changed else source.read(path) for path in places}
    )


def normalize(source: Source, prepared: Prepared, like: str = "") -> Prepared:
    """Give a change to stored files the line endings and `$Id$` that `git add` would store, with a note.

    Its text is not decoded: as in git's own diffs, it is in UTF-8 whatever `working-tree-encoding` says.
    """
    change = prepared.change
    before = _regular({file.path: file.before for file in change.files})
    files = {
        path: data
        for path, data in _regular(change.after).items()
        if data != before.get(path) and (b"\r" in data or b"$Id" in data)
    }
    attributes = attribute_files(source, files, change.after) if files else {}
    stored = as_added(files, attributes, before, like, decode=False)
    if not (converted := [path for path in stored if stored[path] != files[path]]):
        return prepared
    results = [replace(file, after=_holding(file.after, stored.get(file.path))) for file in change.files]
    if not (
        left := [file for file in results if (file.old_path, file.before) != (file.new_path, file.after)]
    ):
        raise NoChangesError(f"Stored as {ATTRIBUTES} asks, every file would be as it is now.")
    note = f"Converted as {ATTRIBUTES} asks, and as `git add` would: {name_some(converted)}."
    return replace(prepared, change=Change(tuple(left)), notes=[*prepared.notes, note])


def as_added(
    files: Contents, attributes: Contents, before: Contents, like: str = "", *, decode: bool = True
) -> Contents:
    """Return files as `git add` stores them, where the index holds `before`. Unconverted ones are left out.

    A file that is not in its `working-tree-encoding` is not decoded.
    """
    if not (files and attributes):
        return {}
    with temporary_repository(attributes, like) as repository:
        if not decode:
            (repository.root / ".git/info").mkdir()
            (repository.root / ".git/info/attributes").write_text("* -working-tree-encoding\n")
        if not (files := repository.converted(files)):
            return {}
        # With `text=auto`, a file that is stored with CRLF keeps it.
        repository.git(
            "read-tree", repository.store({path: before[path] for path in files if path in before})
        )
        repository.write(files)
        try:
            repository.git("update-index", "--add", "-z", "--stdin", paths=files)
        except GitApplyError:
            if not decode:
                raise
            stored: dict[str, bytes] = {}
            for path, data in files.items():  # Git stops at the first such file, so each is tried alone.
                stored |= as_added({path: data}, attributes, before, like, decode=len(files) > 1)
            return stored
        with object_reader(repository.root) as objects:
            return {path: found.data for path in files if (found := objects.read(f":0:{path}"))}


def as_checked_out(files: Contents, attributes: Contents, like: str = "") -> Contents:
    """Return stored files as `git checkout` writes them. Unconverted ones are left out."""
    if not (files and attributes):
        return {}
    with temporary_repository(attributes, like) as repository:
        if not (files := repository.converted(files)):
            return {}
        repository.git("read-tree", "--reset", "-u", repository.store({**attributes, **files}))
        return {path: (repository.root / path).read_bytes() for path in files}


def write_checked_out(change: Change, folder: Path, like: str = "") -> None:
    """Write a change to stored files into a scratch copy, as `git checkout` would write them."""
    files = _regular(change.after)
    written = as_checked_out(files, attribute_files(Folder(folder), files, change.after), like)
    results = [replace(file, after=_holding(file.after, written.get(file.path))) for file in change.files]
    Change(tuple(results)).write_to(folder)


def states_as_added(
    folder: Path, before: States, after: States, like: str = ""
) -> dict[str, FileState | None]:
    """Return `after`, which was read in a scratch copy, as `git add` would store it. Git never runs there.

    `before` holds the same paths as they are stored.
    """
    files = _regular(after)
    old = _regular({path: before[path] for path in files})
    attributes = attribute_files(Folder(folder), files)
    checked_out = {**old, **as_checked_out(old, attributes, like)}
    # A file that was only touched stays as it is stored, even if that is not what its attributes ask for.
    untouched = {path: old[path] for path in old if files[path] == checked_out[path]}
    edited = {path: data for path, data in files.items() if path not in untouched}
    stored = {**untouched, **as_added(edited, attributes, old, like)}
    return {path: _holding(state, stored.get(path)) for path, state in after.items()}


def _holding(state: FileState | None, data: bytes | None) -> FileState | None:
    return replace(state, data=data) if state and data is not None else state


def _regular(states: States) -> dict[str, bytes]:
    """Return the contents of the files that attributes apply to, which links and submodules are not."""
    return {
        path: state.data
        for path, state in states.items()
        if state and state.mode in (REGULAR, EXECUTABLE) and _is_inside(path)
    }


def _is_inside(path: str) -> bool:
    return {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/"))
