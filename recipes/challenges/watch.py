"""Notices which of the project's files were written in a copy."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from executor.checks import clone_git
from executor.checks.clone import CACHES, signature
from executor.checks.workspace import BORROWED, Workspace
from executor.code.change import Change
from executor.code.files import parents


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


class Watch:
    """Create it before anything runs in the copy. Caches and the files that match `reports` never count."""

    def __init__(self, space: Workspace, change: Change | None, reports: Sequence[str]) -> None:
        self._space, self._reports = space, [each for each in reports if each]
        paths = {*space.paths, *(change.paths if change else ())}
        #: The project's files in this copy.
        self.files = {path for path in paths if os.path.lexists(space.folder / path)}
        # A submodule may be listed as its folder, which a new cache in it would change.
        self._folders = {path for path in paths if _is_folder(space.folder / path)}
        self._signatures = {path: signature(space.folder, path) for path in paths}

    def written(self) -> list[str]:
        """Return the project's files that were written or removed, even if they were put back."""
        now = self._space.folder
        changed = (path for path, was in self._signatures.items() if signature(now, path) != was)
        return sorted(path for path in changed if self._counts(path) and path not in self._folders)

    def created(self) -> list[str]:
        """Return the new files that git does not ignore."""
        installed = [f"/{path}" for path in (*self._space.outputs, *BORROWED)]
        listed = clone_git.survey(self._space, [*CACHES, *installed]).files
        return [path for path in listed if path.rstrip("/") not in self._signatures and self._counts(path)]

    def _counts(self, path: str) -> bool:
        is_report = any(fnmatchcase(path, each) or each in parents(path) for each in self._reports)
        return not is_report and not any(
            fnmatchcase(part, each) for part in path.split("/") for each in CACHES
        )
