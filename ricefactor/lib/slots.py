"""Slots limit how many threads do one kind of work. A thread that waits for another host lends its slot."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import connection

from ricefactor.lib.db import release_connection

#: Set in a command, which executes its own runs and has no background work to leave anything to.
is_command = threading.Event()
#: The slots of which this thread holds one, and the owner that it works for.
_held: ContextVar["tuple[Slots, Hashable] | None"] = ContextVar("slot", default=None)
_is_lent = ContextVar("slot is lent", default=False)


class Slots:
    """A counter of free slots. `on_change` is called when one is lent or taken back, and must not wait."""

    def __init__(self, size: int, on_change: Callable[[], object] = lambda: None) -> None:
        self._free, self._waiting, self._on_change = size, 0, on_change
        self._lenders: Counter[Hashable] = Counter()
        self._changed = threading.Condition()

    def try_take(self) -> bool:
        """Take a slot if one is free and no thread is waiting for it."""
        with self._changed:
            if self._free <= self._waiting:
                return False
            self._free -= 1
            return True

    def take(self, *, wait: bool = True) -> None:
        """Take a slot. Without `wait`, take it at once, even if that exceeds the limit."""
        with self._changed:
            self._waiting += 1
            self._changed.wait_for(lambda: self._free > 0 or not wait)
            self._waiting -= 1
            self._free -= 1

    def is_lent_by(self, owner: Hashable) -> bool:
        """Return whether a thread that works for `owner` has lent its slot."""
        return self._lenders[owner] > 0

    @contextmanager
    def using(self, owner: Hashable) -> Iterator[None]:
        """Use the slot that this thread has just taken, and free it after the block."""
        previous = _held.set((self, owner))
        try:
            yield
        finally:
            _held.reset(previous)
            self._release()

    @contextmanager
    def lending(self, owner: Hashable, *, wait: bool) -> Iterator[None]:
        """Free a slot for the length of the block, and then take one again."""
        with self._changed:
            self._lenders[owner] += 1
        self._release()
        try:
            self._on_change()
            yield
        finally:
            release_connection()
            self.take(wait=wait)
            with self._changed:
                self._lenders[owner] -= 1
            self._on_change()

    def _release(self) -> None:
        with self._changed:
            self._free += 1
            self._changed.notify_all()


def may_wait() -> bool:
    """Return whether this thread may wait long for another host. One that answers a request may not."""
    return is_command.is_set() or _held.get() is not None


@contextmanager
def slot_lent(*, urgent: bool = False) -> Iterator[None]:
    """Let others use this thread's slot, if it has one, while the block waits for another host.

    Afterwards the thread waits for a free slot, so it must hold no lock that other slot holders need.
    If what follows the block is `urgent`, and brief, the thread goes on at once.
    """
    release_connection()
    held = _held.get()
    if held is None or connection.in_atomic_block or _is_lent.get():
        yield
        return
    previous = _is_lent.set(True)
    try:
        with held[0].lending(held[1], wait=not urgent):
            yield
    finally:
        _is_lent.reset(previous)
