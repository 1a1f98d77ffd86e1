"""A workspace that an agent may write, and the change that it has made there.

Git can be made to run planted code, so the host never runs it on these files. They are read as plain files,
and the one question for git, which new ones it ignores, is asked in a second sandbox with a fresh git folder.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from executor.checks.workspace import BORROWED, Project, Workspace
from executor.code import limits
from executor.code.change import Change, FileChange, FileState, States
from executor.code.errors import ConflictError, ExecutorError, StaleChangeError
from executor.code.files import parents, read_state
from executor.code.sources import Folder, Source
from executor.repositories.merging import merge_change

# Files that running code leaves behind. They are left out even if the repository does not ignore them.
_BYPRODUCTS = (*BORROWED, "__pycache__", "*.egg-info", ".*_cache", ".hypothesis", ".coverage", ".DS_Store")
_LIST = 'git init -q --bare --template= "$TMPDIR/fresh" && git --git-dir="$TMPDIR/fresh" --work-tree=. "$@"'


def _signature(root: Path, path: str) -> tuple[int, ...]:
    """Return values that change whenever the file does. Unlike mtime, ctime cannot be set back."""
    try:
        found = os.lstat(f"{root}/{path}")
    except OSError:
        return ()
    return found.st_ino, found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns


class Clone:
    """Tracks what an agent changes in a workspace. Create it before anything runs in `space`.

    `reports` are paths or globs that are never part of a change.
    """

    def __init__(self, project: Project, space: Workspace, reports: Sequence[str] = ()) -> None:
        self.space, self.folder = space, space.folder
        self._project, self._reports = project, reports
        self._copied = {path: _signature(self.folder, path) for path in space.paths}
        self._originals = (
            {} if project.remote else {path: _signature(project.root, path) for path in space.paths}
        )
        self._before: dict[str, FileState | None] = {}

    def change(self) -> Change:
        """How the files now differ from the repository's."""
        touched = [path for path, was in self._copied.items() if _signature(self.folder, path) != was]
        touched += self._new_files()
        limits.enforce(len(touched), limits.MAX_FILES, "files that the agent changed")
        after = {path: read_state(self.folder, path) for path in touched}
        before = self._base(touched)
        gone = {state: path for path, state in before.items() if state and state.data and not after[path]}
        moves = {path: gone[state] for path, state in after.items() if state in gone and not before[path]}
        return Change.between(before, after, moves)

    def carry(self, change: Change) -> list[FileChange]:
        """Merge an earlier change into these files. Return its files that conflict, which are left out."""
        left = []
        for file in change.files:
            alone = Change((file,))
            try:
                merge_change(alone, self._base(alone.paths), "the branch").write_to(self.folder)
            except ConflictError:
                left.append(file)
        return left

    def _base(self, paths: Sequence[str]) -> States:
        with self._source() as source:
            for path in (path for path in paths if path not in self._before):
                if path in self._originals and _signature(self._project.root, path) != self._originals[path]:
                    raise StaleChangeError(
                        f"{path} was changed in the working tree while the agent worked on it."
                    )
                self._before[path] = source.read(path) if path in self._copied else None
        return {path: self._before[path] for path in paths}

    @contextmanager
    def _source(self) -> Iterator[Source]:
        if self._project.remote:
            codebase, at = self._project.remote
            with codebase.read(at.commit) as files:
                yield files
        else:
            yield Folder(self._project.root)

    def _new_files(self) -> list[str]:
        excludes = [
            f"--exclude={pattern}" for pattern in (*_BYPRODUCTS, *(f"/{path}" for path in self._reports))
        ]
        command = [
            "/bin/sh",
            "-c",
            _LIST,
            "sh",
            "ls-files",
            "--others",
            "--exclude-standard",
            "-z",
            *excludes,
        ]
        sandbox = replace(self.space.sandbox, overlays={})
        listed = sandbox.run(command, cwd=self.space.cwd, timeout=120, max_output=50_000_000)
        if not listed.ok or listed.truncated:
            raise ExecutorError(f"The agent's files could not be listed: {listed.stderr[-300:]}")
        installed = set(self.space.outputs)
        # A name that ends in a slash is a repository of its own, whose files git would not add either.
        new = [path for path in listed.stdout.split("\0") if path and path not in self._copied]
        return [
            path for path in new if not path.endswith("/") and installed.isdisjoint([path, *parents(path)])
        ]
