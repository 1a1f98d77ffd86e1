"""Wake-ups for whoever waits on a row.

The database is the truth and a wake-up carries no data, so a lost one costs only time: every waiter also
looks again now and then. Between processes they travel through Redis or, without it, over loopback.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import transaction

from ricefactor.lib.db import release_connection
from ricefactor.messaging import neighbours
from ricefactor.messaging.relay import EVERYTHING, Relay

#: The topic for anything that a dashboard page may show.
CHANGES = "changes"
#: The topic for any run that has been queued, where no Redis carries Celery's messages.
WORK = "work"
_LOOK_SECONDS = 60.0
_LOOK_SECONDS_WITHOUT_RELAY = 0.5

_listeners: dict[str, set[Callable[[], object]]] = {}
_lock = threading.Lock()
_relay: Relay | None = None
_connected = False


def work_in(queue: str) -> str:
    """Return the topic that is like `WORK`, but for the runs of one worker queue."""
    return f"{WORK}:{queue}"


def connect() -> None:
    """Hear the wake-ups of other processes from now on, and with Redis send them ours."""
    global _connected, _relay
    with _lock:
        if _connected:
            return
        _connected = True
        if settings.REDIS_URL:
            _relay = Relay(_wake)
        else:
            with suppress(OSError):  # On a full disk, say. Looking again now and then must do.
                neighbours.listen(_wake)


def flush() -> None:
    """Let the wake-ups of a process that is about to end reach the others."""
    if _relay:
        _relay.flush()


def _patience() -> float:
    """How long to trust that silence means no news."""
    return _LOOK_SECONDS_WITHOUT_RELAY if _relay and not _relay.is_up else _LOOK_SECONDS


def announce(*topics: object) -> None:
    """Wake the topics' waiters once the current transaction commits. A row's topic is its id."""
    transaction.on_commit(lambda: _publish([str(topic) for topic in topics]))


def _publish(topics: list[str]) -> None:
    _wake(topics)
    if _relay:
        _relay.send(topics)
    elif not settings.REDIS_URL:
        neighbours.send(topics)


def _wake(topics: list[str]) -> None:
    with _lock:
        woken = list(_listeners) if EVERYTHING in topics else topics
        callbacks = [callback for topic in woken for callback in _listeners.get(topic, ())]
    for callback in callbacks:
        callback()


@contextmanager
def listening(topic: object, callback: Callable[[], object]) -> Iterator[None]:
    """Have `callback` called at each wake-up in the block. It must not wait for anything."""
    connect()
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
    with listening(topic, woken.set):
        while not done():
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                return False
            release_connection()
            woken.wait(min(remaining, _patience()))
            woken.clear()
    return True


class Watch:
    """An event loop's subscription to one topic; see `watching`."""

    def __init__(self) -> None:
        self.woken = asyncio.Event()

    async def wait(self, timeout: float | None = None) -> bool:
        """Sleep until a wake-up since the last call (True) or the timeout (False)."""
        try:
            async with asyncio.timeout(timeout or _patience()):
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

    with listening(topic, wake):
        yield watch
