"""Returning memory to the operating system after large requests, so that a server does not keep it."""

import ctypes
import gc
import platform
from functools import cache

import psutil

_GROWTH_BYTES = 48 * 1024 * 1024
_M_MMAP_THRESHOLD = -3
_process = cache(psutil.Process)
_size = 0


def return_large_blocks() -> None:
    """Make glibc release freed blocks of 1 MiB or more. By default it keeps them for each thread."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1024 * 1024)


def collect_if_grown(**_: object) -> None:
    """Run the garbage collector if the process has grown. Call it after a request or a run.

    Model instances that refer to each other are freed only by the collector, which counts objects, not bytes.
    """
    global _size
    now = _process().memory_info().rss
    if now > _size + _GROWTH_BYTES:
        gc.collect()
        now = _size = _process().memory_info().rss
    _size = min(_size, now)
