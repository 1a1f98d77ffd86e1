"""Giving memory back after large work, which a server would otherwise keep for good."""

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
    """Have glibc hand each freed block of a megabyte or more back. It would keep them for each thread."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1024 * 1024)


def collect_if_grown(**_: object) -> None:
    """Call when a piece of work has ended. It costs next to nothing unless the process has grown.

    Rows that refer to each other are freed only by the garbage collector, which counts objects, not bytes.
    """
    global _size
    now = _process().memory_info().rss
    if now > _size + _GROWTH_BYTES:
        gc.collect()
        now = _size = _process().memory_info().rss
    _size = min(_size, now)
