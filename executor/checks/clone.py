"""A workspace that an agent may write, the change that it has made there, and what that change leaves out.

The host reads the clone only as plain files. `clone_git.py` asks the questions that need git.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from executor.checks import clone_git
from executor.checks.installed_writes import InstalledWrites
from executor.checks.workspace import BORROWED, Project, Workspace
from executor.code import limits
from executor.code.attributes import states_as_added, write_checked_out
from executor.code.change import Change, FileChange, FileState
from executor.code.errors import ConflictError, FileWriteError, LimitExceededError
from executor.code.files import parents, read_state
from executor.code.sources import Folder, Source
from executor.repositories.lfs_changes import pointers_of, with_contents
from executor.repositories.merging import merge_change
from executor.repositories.pointers import Pointer, read_pointer
from executor.text import name_some

#: Running code leaves these behind. They are left out even if the repository does not ignore them.
_BYPRODUCTS = ("__pycache__", "*.egg-info", ".*_cache", ".hypothesis", ".coverage", ".DS_Store")
#: Nobody needs to be told that one of these was left out.
CACHES = (
    *_BYPRODUCTS, "*.pyc", "*.tsbuildinfo", ".cache", ".coverage.*", ".eslintcache", ".gradle", ".next",
    ".nox", ".nyc_output", ".tox", ".turbo", ".vite", ".vite-temp", ".vitest", "htmlcov",
)  # fmt: skip
#: Git refuses to commit or stash without a name. This one never reaches a proposal.
_IDENTITY = "[user]\nname = Agent\nemail = agent@localhost\n"


def signature(root: Path, path: str) -> tuple[int, ...]:
    """Return values that change whenever the file does. Unlike mtime, ctime cannot be set back."""
    try:
        found = os.lstat(f"{root}/{path}")
    except OSError:
        return ()
    return found.st_ino, found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _folders_above(paths: Iterable[str]) -> set[str]:
    """Return every folder that holds one of the paths, at any depth."""
    nearest = {path[: path.rfind("/") + 1] for path in paths}
    return {folder for each in nearest for folder in parents(each)}


class Clone:
    """Tracks what an agent changes in a workspace. Create it first, and run commands in its own `space`.

    `reports` are paths or globs that are never part of a change. Whatever else the last `change()` left out
    is named in `left_out`, `set_aside` or `stale`, unless it is a cache.
    """

    def __init__(self, project: Project, space: Workspace, reports: Sequence[str] = ()) -> None:
        self.folder = space.folder
        self._project, self._reports = project, reports
        self._copied = {path: signature(self.folder, path) for path in space.paths}
        self._originals = (
            {} if project.remote else {path: signature(project.root, path) for path in space.paths}
        )
        self._before: dict[str, FileState | None] = {}
        self._folders = _folders_above(space.paths)
        mounted = {name for name in BORROWED if os.path.lexists(self.folder / name)}
        self._borrowed = mounted - self._folders - self._copied.keys()
        self._installed = {*space.outputs, *self._borrowed}
        self._installed_writes = InstalledWrites(space, self._installed)
        self.space = self._installed_writes.space
        #: The files that we wrote. They are work even if git ignores them.
        self._written: set[str] = set()
        with (self.folder / ".git/config").open("a") as config:
            config.write(_IDENTITY)
        self._first = self._survey()
        #: Why each file or folder that the agent made is not in the change. A folder's name ends in a slash.
        self.left_out: dict[str, str] = {}
        #: Those among them that are past a limit or unreadable, and those that are repositories.
        self.refused: list[str] = []
        self.repositories: list[str] = []
        self.set_aside: list[clone_git.SetAside] = []
        #: The files that the agent changed, and that someone has also changed in the repository's folder.
        self.stale: list[str] = []

    def change(self) -> Change:
        """Return how the files now differ from the repository's."""
        seen = self._survey()
        tips = {commit: name for commit, name in seen.tips.items() if commit not in self._first.tips}
        self.set_aside = list(clone_git.set_aside(self.space, tips))
        self.left_out, self.refused, self.stale = {}, [], []
        new = self._new_files(seen)
        edited = [path for path, was in self._copied.items() if signature(self.folder, path) != was]
        setup = self._project.setup if self._project.registries else None
        self._name_the_rest(new, is_reinstalled=bool(setup and setup.inputs_among([*edited, *new])))
        before, after = self._read([*edited, *self._within_count(new, limits.MAX_FILES - len(edited))])
        if self._project.remote:
            after = states_as_added(self.folder, before, after, self._project.remote[1].commit)
        gone = {state: path for path, state in before.items() if state and state.data and not after[path]}
        moves = {path: gone[state] for path, state in after.items() if state in gone and not before[path]}
        return Change.between(before, after, moves)

    def write(self, change: Change) -> None:
        """Write a change into the clone's files."""
        if self._project.remote:
            commit = self._project.remote[1].commit
            if large := self._project.large_files:  # A proposal holds pointers for its LFS files.
                change, _ = with_contents(large, change, pointers_of(large, change, commit))
            write_checked_out(change, self.folder, commit)
        else:
            change.write_to(self.folder)
        self._written.update(change.paths)

    def carry(self, change: Change) -> list[FileChange]:
        """Merge an earlier change into these files. Return its files that conflict, which are left out."""
        left = []
        with self._source() as source:
            for file in change.files:
                alone = Change((file,))
                base = {path: self._original(source, path) for path in alone.paths}
                try:
                    self.write(merge_change(alone, base, "the branch", source))
                except ConflictError:
                    left.append(file)
        return left

    def _survey(self) -> clone_git.Survey:
        anchored = (f"/{path}" for path in (*self._reports, *self._borrowed))
        return clone_git.survey(self.space, [*_BYPRODUCTS, *anchored])

    def _new_files(self, seen: clone_git.Survey) -> set[str]:
        """Return the new files that are work: all that git would add, except installed packages."""
        known = set(self._first.files)
        self.repositories = [path for path in seen.files if path.endswith("/") and path not in known]
        self.left_out |= dict.fromkeys(self.repositories, "it is a git repository of its own")
        listed = {*seen.files, *seen.forced} - self._copied.keys()
        folders = _folders_above(listed)
        skipped = self._installed | set(filter(self._holds_packages, folders))
        new = {path for path in listed if skipped.isdisjoint([path, *parents(path)])}
        new |= self._written - self._copied.keys()
        # Git's answer comes from files that the agent wrote, so it could name a path outside the clone.
        return {path for path in new if {"", ".."}.isdisjoint(path.split("/"))}

    def _holds_packages(self, folder: str) -> bool:
        """Return whether a new folder is a virtual environment or a node_modules."""
        return folder not in self._folders and (
            folder.rpartition("/")[2] == "node_modules"
            or os.path.lexists(f"{self.folder}/{folder}/pyvenv.cfg")
        )

    def _name_the_rest(self, new: set[str], *, is_reinstalled: bool) -> None:
        """Add to `left_out` whatever else is on disk. A folder that holds no work is named as a whole."""
        with_work = self._folders | _folders_above(new)
        for path in self._walk("", {*self._copied, *new}, with_work):
            if self._holds_packages(path.rstrip("/")):
                self.left_out[path] = "it holds installed packages"
            elif not any(map(path.startswith, self.repositories)):
                self.left_out[path] = "git ignores it"
        for path, files in self._installed_writes.files(self._has_cache_name).items():
            if lost := [file for file in files if file not in new]:
                self.left_out[path] = (
                    "the checks install it afresh, from the changed manifests"
                    if is_reinstalled
                    else f"it is installed, so the edits to {name_some(lost)} would not last"
                )

    def _walk(self, top: str, known: set[str], entered: set[str]) -> Iterator[str]:
        """Yield the unknown files under `top`, except caches. Outside `entered`, yield their folders."""
        try:
            entries = sorted(os.scandir(self.folder / top), key=lambda entry: entry.name)
        except OSError:
            yield top
            return
        for entry in entries:
            path, is_folder = top + entry.name, entry.is_dir(follow_symlinks=False)
            if is_folder and path in entered:
                yield from self._walk(f"{path}/", known, entered)
            elif path in known or self._is_cache(path):
                continue
            elif not is_folder:
                yield path
            elif any(self._walk(f"{path}/", known, entered)):
                yield f"{path}/"

    def _is_cache(self, path: str) -> bool:
        return (
            path in self._installed
            or self._has_cache_name(path)
            or (os.path.lexists(f"{self.folder}/{path}/CACHEDIR.TAG") and not self._holds_packages(path))
        )

    def _has_cache_name(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        return any(fnmatchcase(name, pattern) for pattern in (".git", *CACHES)) or any(
            fnmatchcase(path, pattern) for pattern in self._reports
        )

    def _within_count(self, new: set[str], room: int) -> list[str]:
        """Return the new files, without the fullest folders if there are too many for one change."""

        def group(path: str) -> str:
            """Return the outermost new folder above a file, or else the file's own folder."""
            above = parents(path) or ["."]
            return next((folder for folder in above if folder not in self._folders), above[-1])

        count, dropped = len(new), set()
        for folder, files in Counter(map(group, new)).most_common():
            if count <= room:
                break
            count -= files
            dropped.add(folder)
            self._refuse(f"{folder}/", f"it has {files:,} new files, and the limit is {limits.MAX_FILES:,}")
        return [path for path in new if group(path) not in dropped]

    def _read(self, paths: list[str]) -> tuple[dict[str, FileState | None], dict[str, FileState | None]]:
        """Return the files as they were and as they are. Past a limit, the largest are left out."""
        before, after, total = {}, {}, 0
        with self._source() as source:
            for path in sorted(paths, key=lambda path: signature(self.folder, path)[2:3]):
                try:
                    state = read_state(self.folder, path)
                    total += len(state.data) if state else 0
                    limits.enforce(total, limits.MAX_CHANGE_BYTES, "bytes in one change")
                    before[path], after[path] = self._original(source, path), state
                    if state and (old := before[path]) and read_pointer(old) == Pointer.to(state.data):
                        after[path] = FileState(old.data, state.mode)  # An LFS file with the same contents.
                except (LimitExceededError, FileWriteError) as error:
                    self._refuse(path, str(error).partition(". ")[0].rstrip("."))
        return before, after

    def _refuse(self, path: str, reason: str) -> None:
        self.left_out[path] = reason
        self.refused.append(path)

    def _original(self, source: Source, path: str) -> FileState | None:
        """Return a file as it was copied.

        If it has changed in the repository's folder since, that is no longer known. It then counts as empty,
        so that `carry` finds a conflict, and neither side's edit is overwritten.
        """
        if path not in self._before:
            if path in self._originals and signature(self._project.root, path) != self._originals[path]:
                self.stale.append(path)
                return FileState(b"")
            self._before[path] = source.read(path) if path in self._copied else None
        return self._before[path]

    @contextmanager
    def _source(self) -> Iterator[Source]:
        if self._project.remote:
            codebase, at = self._project.remote
            with codebase.read(at.commit) as files:
                yield files
        else:
            yield Folder(self._project.root)
