"""File locks that record their holder, and are released when its process dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from executor.code.errors import RepositoryBusyError, file_errors
from executor.code.files import share
from executor.code.paths import state_dir


def repository_lock(root: Path, holder: str, timeout: float = 60.0) -> AbstractContextManager[None]:
    """Lock the work tree against every other thread and process that writes to it."""
    return named_lock(root, "lock", holder, timeout)


@contextmanager
def named_lock(root: Path, name: str, holder: str, timeout: float) -> Iterator[None]:
    """Hold one of the repository's locks. Not re-entrant."""
    with file_errors(f"lock {root}"):
        descriptor = os.open(state_dir(root) / name, os.O_RDWR | os.O_CREAT, 0o666)
        share(state_dir(root) / name)
    try:
        if not acquire(descriptor, timeout):
            owner = os.pread(descriptor, 512, 0).decode(errors="replace").strip() or "another process"
            raise RepositoryBusyError(f"{root} is in use by {owner}. Try again when that has finished.")
        with suppress(OSError):  # a full disk must not stand in the way of recovery
            os.pwrite(
                descriptor, f"{holder[:100]} (process {os.getpid()})".encode(errors="replace").ljust(512), 0
            )
        try:
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)


def acquire(descriptor: int, timeout: float) -> bool:
    """Lock an open file, waiting up to `timeout` seconds for it."""
    for _ in attempts(timeout):
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False


def attempts(timeout: float) -> Iterator[None]:
    """Yield at once, then after growing pauses until the time is up."""
    deadline, pause = time.monotonic() + timeout, 0.001
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 2, 0.05)
        yield
