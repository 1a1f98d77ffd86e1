"""The latest picture of a live browser. It is taken only while someone asks, and once for all who do."""

import base64
import threading
import time
from collections.abc import Callable
from typing import Any

_CALM_SECONDS, _LIVELY_SECONDS, _WAIT_SECONDS = 0.5, 0.1, 1
#: A viewer that waits holds one of its worker's threads, and commands need those too.
_waiting = threading.Semaphore(8)


class Frames:
    """They come more often while it is `lively`, which is when a person has the controls."""

    def __init__(self, take: Callable[[], bytes | None]) -> None:
        self.lively = False
        self._take, self._due = take, 0.0
        self._latest: dict[str, Any] = {"number": 0}
        self._lock, self._poked = threading.Lock(), threading.Event()

    def after(self, number: int) -> dict[str, Any]:
        """`{number, image}`, as soon as there is a frame other than that one. Empty if none comes soon."""
        end = time.monotonic() + _WAIT_SECONDS
        self._refresh()
        if _waiting.acquire(blocking=False):
            try:
                while self._latest["number"] == number and time.monotonic() < end:
                    self._poked.wait(max(0.005, self._due - time.monotonic()))
                    self._refresh()
            finally:
                _waiting.release()
        return {} if self._latest["number"] == number else self._latest

    def poke(self) -> None:
        """The page has probably just changed."""
        self._due = 0
        self._poked.set()

    def _refresh(self) -> None:
        with self._lock:
            if time.monotonic() >= self._due:
                self._poked.clear()
                self._due = time.monotonic() + (_LIVELY_SECONDS if self.lively else _CALM_SECONDS)
                image = base64.b64encode(self._take() or b"").decode()
                if image and image != self._latest.get("image"):
                    self._latest = {"number": self._latest["number"] + 1, "image": image}
