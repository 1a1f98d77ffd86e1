"""Wake-ups for whoever waits on a row.

The database is the truth and a wake-up carries no data, so a lost one costs only time: every
waiter also looks again after `POLL_SECONDS`. Without Redis, that is how it learns of changes by other
processes.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import transaction

from ricefactor.db import release_connection

#: The topic for anything that a dashboard page may show.
CHANGES = "changes"
POLL_SECONDS = 0.25

_listeners: dict[str, set[Callable[[], object]]] = {}
_lock = threading.Lock()
_send_abroad: Callable[[list[str]], None] | None = None


def connect() -> None:
    """Exchange wake-ups with the other servers and workers from now on, if there is Redis."""
    global _send_abroad
    if settings.REDIS_URL and not _send_abroad:
        from ricefactor.relay import Relay

        _send_abroad = Relay(_wake).send


def announce(*topics: object) -> None:
    """Wake the topics' waiters once the current transaction commits. A row's topic is its id."""
    transaction.on_commit(lambda: _publish([str(topic) for topic in topics]))


def _publish(topics: list[str]) -> None:
    _wake(topics)
    if _send_abroad:
        _send_abroad(topics)


def _wake(topics: list[str]) -> None:
    with _lock:
        callbacks = [callback for topic in topics for callback in _listeners.get(topic, ())]
    for callback in callbacks:
        callback()


@contextmanager
def _listening(topic: object, callback: Callable[[], object]) -> Iterator[None]:
    key = str(topic)
    with _lock:
        _listeners.setdefault(key, set()).add(callback)
    try:
        yield
    finally:
        with _lock:
            _listeners[key].discard(callback)
            if not _listeners[key]:
                del _listeners[key]


def wait_until(topic: object, done: Callable[[], bool], timeout: float) -> bool:
    """Block until `done()` holds, asking again at each wake-up. False if `timeout` came first."""
    woken = threading.Event()
    deadline = time.monotonic() + timeout
    with _listening(topic, woken.set):
        while not done():
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                return False
            release_connection()
            woken.wait(min(remaining, POLL_SECONDS))
            woken.clear()
    return True


class Watch:
    """An event loop's subscription to one topic; see `watching`."""

    def __init__(self) -> None:
        self.woken = asyncio.Event()

    async def wait(self, timeout: float = POLL_SECONDS) -> bool:
        """Sleep until a wake-up since the last call (True) or the timeout (False)."""
        try:
            async with asyncio.timeout(timeout):
                await self.woken.wait()
        except TimeoutError:
            return False
        self.woken.clear()
        return True


@contextmanager
def watching(topic: object) -> Iterator[Watch]:
    """Subscribe the running event loop to `topic`."""
    loop, watch = asyncio.get_running_loop(), Watch()

    def wake() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(watch.woken.set)

    with _listening(topic, wake):
        yield watch
