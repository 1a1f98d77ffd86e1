"""Running tests with one file altered, in a fresh copy, at the lowest priority and by a deadline."""

import os
import shutil
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from executor.checks.selecting import run_selected
from executor.checks.testing import Suite, SuiteRun, run_suite
from executor.checks.workspace import HOME_INSIDE, Workspace

NICENESS = 19
_PROFILES = ("debug", "release")
_GO_CACHE = ".git/go-build"
OUT_OF_TIME = "the time ran out"


@dataclass(frozen=True, eq=False)
class PassedCheck:
    """A check that passed with the change."""

    name: str
    suite: Suite
    select: str
    #: How long it took.
    seconds: float
    #: The added lines that it ran, numbered as in the diff. None if it has no coverage report.
    covered: Mapping[str, Collection[int]] | None = None
    #: Its tests that passed only on a retry.
    flaky: Collection[str] = ()
    #: The seconds to spend on its faults. With 0 it gets none, and only runs on those of other checks.
    budget: float = 0


class StoppedError(Exception):
    """No more runs may be made. The message says why, as the end of a sentence."""


class FaultRuns:
    """Makes the runs. Nothing runs in `space` itself, so no cache or leftover file can alter a result.

    Only what Cargo and Go have compiled moves from copy to copy, or each run would build every dependency.
    """

    def __init__(self, space: Workspace, why_stop: Callable[[], str], cancelled: Callable[[], bool]) -> None:
        self._space, self._why_stop, self._cancelled = space, why_stop, cancelled
        self._last: Workspace | None = None
        self._open = ExitStack()
        self._altered: set[str] = set()
        manifests = (PurePosixPath(path) for path in space.paths if path.endswith("Cargo.toml"))
        self._builds = [str(path.with_name("target") / kind) for path in manifests for kind in _PROFILES]
        self._has_go = any(path.endswith("go.mod") for path in space.paths)
        self.deadline = 0.0

    @property
    def seconds_left(self) -> float:
        """The time until the deadline."""
        return self.deadline - time.monotonic()

    def close(self) -> None:
        """Remove the last copy."""
        self._open.close()

    def run(
        self, check: PassedCheck, files: Collection[str], altered: Mapping[str, bytes], limit: float
    ) -> SuiteRun:
        """Run these test files, or with none the whole check, for at most `limit` seconds."""
        if reason := self._why_stop() or (OUT_OF_TIME if self.seconds_left <= 0 else ""):
            raise StoppedError(reason)
        space = replace(self._next_copy(altered), niceness=NICENESS)
        timeout = min(limit, max(self.seconds_left, 0.1))
        if files:
            run = run_selected(space, check, list(files), cancelled=self._cancelled, timeout=timeout)
        else:
            suite = replace(check.suite, coverage="", timeout=timeout)
            run = run_suite(space, suite, log=lambda line: None, cancelled=self._cancelled, retry=False)
        if run.process.ending == "cancelled":
            raise StoppedError("it was cancelled")
        if run.process.ending == "timeout" and timeout < limit:
            raise StoppedError(OUT_OF_TIME)
        return run

    def _next_copy(self, altered: Mapping[str, bytes]) -> Workspace:
        with self._open.pop_all():
            space = self._open.enter_context(self._space.fresh_copy())
            if self._last:
                for build in (*self._builds, _GO_CACHE):
                    _move_build(self._last.folder, space.folder, build)
        self._last = space = _with_go_cache(space) if self._has_go else space
        for path, data in altered.items():
            _overwrite(space.folder / path, data)
        # Caches go by a file's size and time, to the second. One that was altered earlier must look new too.
        self._altered |= altered.keys()
        later = time.time() + 1
        for path in self._altered:
            os.utime(space.folder / path, (later, later), follow_symlinks=False)
        return space


def _overwrite(file: Path, data: bytes) -> None:
    """Replace a file, which may be read-only or a hard link, by one of its own with the same mode."""
    mode = file.stat().st_mode
    file.unlink()
    file.write_bytes(data)
    file.chmod(mode)


def _move_build(old: Path, new: Path, build: str) -> None:
    """Move a compiler's output to the next copy. Without it, the next run only takes longer."""
    with suppress(OSError, RuntimeError):
        if all((top / build).resolve() == top.resolve() / build for top in (old, new)):
            (old / build).stat()
            (new / build).parent.mkdir(exist_ok=True)
            (old / build).rename(new / build)


def _with_go_cache(space: Workspace) -> Workspace:
    """Keep Go's build cache in the copy, starting from the set-up's. Results of tests are not cached."""
    home = space.sandbox.overlays.get(HOME_INSIDE) or space.sandbox.writable_at.get(HOME_INSIDE)
    if home and (first := home / ".cache/go-build").resolve().is_relative_to(home.resolve()):
        with suppress(OSError):  # The set-up has none, or the copy has one already.
            shutil.copytree(first, space.folder / _GO_CACHE, symlinks=True)
    flags = f"{space.sandbox.project_env.get('GOFLAGS', '')} -count=1".strip()
    variables = {**space.variables, "GOCACHE": str(space.cwd / _GO_CACHE), "GOFLAGS": flags}
    return replace(space, variables=variables)
