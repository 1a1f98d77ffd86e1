"""A work tree with edits held in memory, so that preparing a change never writes to it."""

import os
from pathlib import Path

from executor.code import errors, limits
from executor.code.change import Change
from executor.code.files import REGULAR, SYMLINK, FileState, git_mode, parents
from executor.code.paths import check_unprotected, clean_path, resolve
from executor.code.sources import Source, source_of


class Tree:
    """Reads fall through to the source; writes stay here until `change()` collects them.

    Paths are relative to the root, with forward slashes. Links are never followed: see `real_path`.
    """

    def __init__(self, root: Path | Source) -> None:
        self.source = source_of(root)
        self.root = self.source.root
        self._disk: dict[str, FileState | None] = {}
        self._edits: dict[str, FileState | None] = {}
        self._moves: dict[str, str] = {}
        self._listing: list[str] | None = None
        self._touched_bytes = 0

    def read(self, path: str) -> FileState | None:
        """The file as the edits so far leave it, or None."""
        path = clean_path(path)
        return self._edits[path] if path in self._edits else self.original(path)

    def original(self, path: str) -> FileState | None:
        """The file as it was on disk when first read."""
        path = clean_path(path)
        if path not in self._disk:
            check_unprotected(path)
            self._disk[path] = self.source.read(path)
        return self._disk[path]

    def write(self, path: str, data: bytes, mode: int | None = None) -> None:
        """Create or replace a file. Without `mode`, it keeps the one it has."""
        current = self.read(path)
        self.put(path, FileState(data, git_mode(mode or (current.mode if current else REGULAR))))

    def put(self, path: str, state: FileState | None) -> None:
        """Make `path` hold `state`, whatever it holds now."""
        path = clean_path(path)
        replaced = self._edits.get(path)
        first_seen = None if path in self._edits else self.original(path)
        self._touched_bytes += sum(len(side.data) for side in (state, first_seen) if side)
        self._touched_bytes -= len(replaced.data) if replaced else 0
        limits.enforce(self._touched_bytes, limits.MAX_CHANGE_BYTES, "bytes in the files of one change")
        self._edits[path] = state

    def delete(self, path: str) -> None:
        """Remove a file that exists."""
        self._existing(path)
        self.put(path, None)

    def move(self, source: str, target: str) -> None:
        """Rename a file that exists to a name that is free."""
        state = self._existing(source)
        if self.read(target):
            raise errors.FileAlreadyExistsError(f"Cannot move {source} to {target}, which already exists.")
        self.put(source, None)
        self.put(target, state)
        self.note_move(source, target)

    def note_move(self, source: str, target: str) -> None:
        """Have the diff show `target` as a rename of `source`."""
        source = clean_path(source)
        self._moves[clean_path(target)] = self._moves.pop(source, source)

    def paths(self) -> list[str]:
        """Every file that git tracks or would offer to add, as the edits leave them, sorted."""
        if self._listing is None:
            self._listing = self.source.paths()
        untouched = (path for path in self._listing if path not in self._edits)
        return sorted([*untouched, *(path for path, state in self._edits.items() if state)])

    def real_path(self, path: str, *, follow_last: bool = False) -> str:
        """Where `path` is once linked folders are followed, and with `follow_last` a linked file too."""
        path = clean_path(path)
        if follow_last:
            return resolve(self.root, path, self._link_target)
        folder, _, name = path.rpartition("/")
        return f"{resolve(self.root, folder, self._link_target)}/{name}".lstrip("/")

    def crosses_link(self, path: str) -> bool:
        """Whether `path`, or a folder above it, is a symbolic link."""
        return any(self._link_target(part) is not None for part in (*parents(path), path))

    def change(self) -> Change:
        """All the edits, as one change."""
        return Change.between({path: self._disk[path] for path in self._edits}, self._edits, self._moves)

    def _existing(self, path: str) -> FileState:
        if state := self.read(path):
            return state
        raise errors.FileNotFoundError(f"There is no file {path} in the repository.")

    def _link_target(self, path: str) -> str | None:
        if path in self._edits:
            state = self._edits[path]
            return os.fsdecode(state.data) if state and state.mode == SYMLINK else None
        link = self.source.read(path) if self.source.mode(path) == SYMLINK else None
        return os.fsdecode(link.data) if link else None
