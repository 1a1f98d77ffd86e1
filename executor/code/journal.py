"""The record that lets an interrupted apply be finished or taken back.

A header line and the stored change are synced before any file is touched. Progress follows as lines.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from executor.code.change import Change
from executor.code.errors import ExecutorApplyError, RepositoryBusyError
from executor.code.files import replace_file
from executor.code.locking import acquire
from executor.code.paths import state_dir

_VERSION = 1


@dataclass
class Journal:
    """One apply in progress. `scratch` is a folder for its temporary files.

    `file` is locked, and git processes inherit the lock. So if one outlives a killed worker, recovery waits
    for it to end.
    """

    file: BinaryIO
    scratch: Path
    apply_id: str
    change: Change
    commits: bool
    commit: str | None = None
    landed: bool = False
    writing: bool = True  # false while this process knows that it has replaced no file yet

    def note_commit(self, commit: str) -> None:
        """Record the commit that is about to become HEAD."""
        self._note(f"commit {commit}")
        self.commit = commit

    def note_landed(self) -> None:
        """Record that everything is in place, whatever happens to the files from now on."""
        self._note("landed")
        if not self.commits:  # with a commit, the branch is the lasting record
            os.fsync(self.file.fileno())
        self.landed = True

    def _note(self, line: str) -> None:
        data = f"\n{line}\n".encode()
        while data:
            data = data[self.file.write(data) :]


def has_journal(root: Path) -> bool:
    """Whether an apply is in progress, was interrupted, or waits for `finish`."""
    return _path(root).exists()


@contextmanager
def begin(root: Path, apply_id: str, change: Change, commits: bool, writes: bool = True) -> Iterator[Journal]:
    """Write and sync the journal. With `writes=False` the files are in place, and need only a commit."""
    stored = change.to_bytes()
    header = {"version": _VERSION, "id": apply_id, "commits": commits, "writes": writes, "size": len(stored)}
    discard(root)
    replace_file(_path(root), json.dumps(header).encode() + b"\n" + stored)
    with _locked(root) as file:
        yield Journal(file, _scratch(root), apply_id, change, commits, writing=False)


@contextmanager
def reopen(root: Path) -> Iterator[Journal]:
    """The journal that an earlier apply left."""
    with _locked(root) as file:
        first, _, rest = _path(root).read_bytes().partition(b"\n")
        try:
            header = json.loads(first)
            if header["version"] != _VERSION:
                raise ValueError("unknown version")
        except (ValueError, LookupError, TypeError) as error:
            raise ExecutorApplyError(
                f"{_path(root)} is damaged or from a newer Rice Factor. Check `git status`, then remove it."
            ) from error
        change = Change.from_bytes(rest[: header["size"]])
        notes = rest[header["size"] :].decode(errors="replace").split("\n")[:-1]
        commit = next((note.removeprefix("commit ") for note in notes if note.startswith("commit ")), None)
        progress = commit, "landed" in notes, header.get("writes", True)
        yield Journal(file, _scratch(root), header["id"], change, header["commits"], *progress)


def finish(root: Path, apply_id: str) -> None:
    """Drop the journal of `apply_id`, once its result is recorded elsewhere. Safe to repeat."""
    try:
        with _path(root).open("rb") as file:
            owner = json.loads(file.readline())["id"]
    except FileNotFoundError:
        return
    if owner == apply_id:
        discard(root)


def discard(root: Path) -> None:
    """Remove the journal and every temporary file."""
    path = _path(root)
    shutil.rmtree(_scratch(root), ignore_errors=True)
    path.with_suffix(".tmp").unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def _path(root: Path) -> Path:
    return state_dir(root) / "journal"


def _scratch(root: Path) -> Path:
    return state_dir(root) / "scratch"


@contextmanager
def _locked(root: Path) -> Iterator[BinaryIO]:
    with open(os.open(_path(root), os.O_WRONLY | os.O_APPEND), "ab", buffering=0) as file:
        if not acquire(file.fileno(), 20.0):
            raise RepositoryBusyError(f"A git process from an interrupted apply still runs in {root}.")
        yield file
