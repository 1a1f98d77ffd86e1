"""Reading git's trees as a `Source`, and the difference between two of them as a `Change`."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from executor.code import limits
from executor.code.change import Change, FileChange, States
from executor.code.files import FOLDER, SUBMODULE, FileState
from executor.code.git import ObjectReader, git_paths, object_reader, start_git
from executor.code.objects import Entry, tree_entries
from executor.code.paths import protection
from executor.code.sources import Source


class StoredTree(Source):
    """A commit or a tree in a repository. It reads only the folders that it is asked about."""

    moves_submodules = True

    def __init__(
        self, root: Path, at: str, objects: ObjectReader, lock: bytes | None, binary_files: Sequence[str]
    ) -> None:
        self.root, self.binary_files = root, binary_files
        self._at, self._objects, self._lock = at, objects, lock
        self._listings: dict[str, dict[str, Entry]] = {}

    def read(self, path: str) -> FileState | None:
        entry = self._entry(path)
        return _state(self._objects, entry, path) if entry and entry.mode != FOLDER else None

    def mode(self, path: str) -> int | None:
        entry = self._entry(path)
        return entry.mode if entry else None

    def names_in(self, folder: str) -> list[str]:
        return sorted(self._listing(folder))

    def paths(self) -> list[str]:
        entries = tree_entries(self.root, self._at, "-r")
        return sorted(
            path for path, entry in entries.items() if entry.mode != SUBMODULE and not protection(path)
        )

    def test_lock(self) -> bytes | None:
        return self._lock

    def _entry(self, path: str) -> Entry | None:
        folder, _, name = path.rpartition("/")
        return self._listing(folder).get(name) if path else Entry(FOLDER, self._at)

    def _listing(self, folder: str) -> dict[str, Entry]:
        if folder not in self._listings:
            entry = self._entry(folder)
            self._listings[folder] = (
                tree_entries(self.root, entry.id) if entry and entry.mode == FOLDER else {}
            )
        return self._listings[folder]


def change_between(root: Path, old: str, new: str) -> Change:
    """All that differs between two commits or trees, with the renames that git sees."""
    fields = iter(
        git_paths(root, "diff-tree", "-r", "-z", "--find-renames", "--ignore-submodules=none", old, new)
    )
    files, size = [], 0
    with object_reader(root) as objects:
        for facts in fields:
            old_mode, new_mode, old_id, new_id, status = facts.removeprefix(":").split()
            source = next(fields)
            target = next(fields) if status.startswith("R") else source
            before = _state(objects, Entry(int(old_mode, 8), old_id), source)
            after = _state(objects, Entry(int(new_mode, 8), new_id), target)
            files.append(FileChange(source if before else None, target if after else None, before, after))
            size += sum(len(state.data) for state in (before, after) if state)
            limits.enforce(len(files), limits.MAX_FILES, "files in one change")
            limits.enforce(size, limits.MAX_CHANGE_BYTES, "bytes in the files of one change")
    return Change(tuple(files))


def find_renames(before: States, after: States) -> dict[str, str]:
    """Map new names to old ones, for the files that git takes as renamed between two states."""
    gone = [(path, state) for path, state in before.items() if state and not after[path]]
    added = [(path, state) for path, state in after.items() if state and not before[path]]
    if not (gone and added):
        return {}
    files = gone + added
    with tempfile.TemporaryDirectory(prefix="ricefactor-") as folder:
        # The files are numbered, so that no path from a proposal reaches the disk.
        for number, (_, state) in enumerate(files):
            copy = Path(folder, "old" if number < len(gone) else "new", str(number))
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(state.data)
        command = ("diff", "--no-index", "--find-renames", "--diff-filter=R", "--name-status", "old", "new")
        with start_git(Path(folder), command, {}) as process:
            listing = process.communicate()[0].decode()
    pairs = re.findall(r"\told/(\d+)\tnew/(\d+)", listing)
    return {files[int(new)][0]: files[int(old)][0] for old, new in pairs}


def _state(objects: ObjectReader, entry: Entry, path: str) -> FileState | None:
    if entry.mode == SUBMODULE:
        return FileState(entry.id.encode(), SUBMODULE)
    found = objects.read(entry.id, limits.MAX_FILE_BYTES, f"bytes in {path}") if entry.mode else None
    return FileState(found.data, entry.mode) if found else None
