"""Finds what an agent writes among the installed files of its clone, which no change can carry.

Those are what the set-up made, or the dependency folders that a clone borrows from the repository.
"""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from executor.checks.workspace import INSIDE, Workspace
from executor.code.files import parents
from executor.sandbox import can_keep_overlay_writes


class InstalledWrites:
    """Watches the installed `paths`. Commands have to run in this object's `space`."""

    def __init__(self, space: Workspace, paths: Collection[str]) -> None:
        overlays = space.sandbox.overlays
        #: Where each path's installed files are. One that is no overlay was copied into the clone.
        self._installed = {path: overlays.get(INSIDE / path, space.folder / path) for path in paths}
        self._written = {path: space.folder / path for path in paths}
        shared, writes = [path for path in paths if INSIDE / path in overlays], {}
        if shared and can_keep_overlay_writes(space.folder.parent):
            for number, path in enumerate(shared):
                self._written[path] = writes[INSIDE / path] = space.folder.with_name(f"written-{number}")
        self.space = replace(space, sandbox=replace(space.sandbox, overlay_writes=writes))
        # The time comes from a file, since a file system's clock can lag behind the system's.
        (mark := space.folder.with_name("watched-since")).touch()
        self._since = mark.stat().st_ctime_ns

    def files(self, is_cache: Callable[[str], bool]) -> dict[str, list[str]]:
        """Return the files that were written in each installed path, except caches."""
        found = {
            path: sorted(self._newer(path, written, self._installed[path], is_cache))
            for path, written in self._written.items()
            # A link that the agent has put above the path could lead anywhere on the host.
            if not any((self.space.folder / above).is_symlink() for above in parents(path))
        }
        return {path: files for path, files in found.items() if files}

    def _newer(
        self, path: str, written: Path, installed: Path, is_cache: Callable[[str], bool]
    ) -> Iterator[str]:
        if is_cache(path):
            return
        with suppress(OSError):
            if written.is_symlink() or not written.is_dir():
                yield from [path] if written.lstat().st_ctime_ns > self._since else []
            elif not _is_tagged_as_cache(installed):
                for name in os.listdir(written):
                    yield from self._newer(f"{path}/{name}", written / name, installed / name, is_cache)


def _is_tagged_as_cache(folder: Path) -> bool:
    """Return whether a tool has marked the folder as its cache. uv marks virtual environments too."""
    return os.path.lexists(folder / "CACHEDIR.TAG") and not os.path.lexists(folder / "pyvenv.cfg")
