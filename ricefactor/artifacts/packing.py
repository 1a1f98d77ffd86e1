"""Changes as a revision stores them.

A change is needed again at its approval and at its apply. The latest small ones stay in memory with their
digests and diffs, under their stored bytes, so a row that was altered since can never stand for one.
"""

import threading

from executor.code.change import Change

_KEPT = 8
_LARGEST = 1024 * 1024

_recent: dict[bytes, Change] = {}
_lock = threading.Lock()


def pack(change: Change) -> bytes:
    """The bytes to store."""
    packed = change.to_bytes()
    states = [*change.before.values(), *change.after.values()]
    if sum(len(state.data) for state in states if state) <= _LARGEST:
        with _lock:
            _recent[packed] = change
            if len(_recent) > _KEPT:
                del _recent[next(iter(_recent))]
    return packed


def unpack(packed: bytes) -> Change:
    """The change that these stored bytes hold."""
    return _recent.get(packed) or Change.from_bytes(packed)
