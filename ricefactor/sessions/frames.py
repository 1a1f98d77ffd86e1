"""The latest screenshot of a live browser. It is taken only while someone watches, and viewers share it."""

import base64
import threading
import time
from collections.abc import Callable
from typing import Any

_WATCHING_SECONDS, _INTERACTIVE_SECONDS, _WAIT_SECONDS = 0.5, 0.1, 1
# Limits the waiting viewers. Each holds a thread of the worker, and commands need those threads too.
_waiting = threading.Semaphore(8)


class Frames:
    """The frames of one session. They are taken more often while `interactive`, when a person has control."""

    def __init__(self, take: Callable[[], bytes | None], question: Callable[[], object]) -> None:
        self.interactive = False
        self._take, self._question, self._due = take, question, 0.0
        self._latest: dict[str, Any] = {"number": 0, "image": "", "question": None}
        self._lock, self._invalidated = threading.Lock(), threading.Event()

    def after(self, number: int) -> dict[str, Any]:
        """Wait briefly for a frame newer than `number`, and return it, or {} if none comes."""
        end = time.monotonic() + _WAIT_SECONDS
        self._refresh()
        if _waiting.acquire(blocking=False):
            try:
                while self._latest["number"] == number and time.monotonic() < end:
                    self._invalidated.wait(max(0.005, self._due - time.monotonic()))
                    self._refresh()
            finally:
                _waiting.release()
        return {} if self._latest["number"] == number else self._latest

    def invalidate(self) -> None:
        """Take the next frame at once, because the page has probably changed."""
        self._due = 0
        self._invalidated.set()

    def _refresh(self) -> None:
        with self._lock:
            if time.monotonic() >= self._due:
                self._invalidated.clear()
                self._due = time.monotonic() + (
                    _INTERACTIVE_SECONDS if self.interactive else _WATCHING_SECONDS
                )
                image = base64.b64encode(self._take() or b"").decode() or self._latest["image"]
                frame = {**self._latest, "image": image, "question": self._question()}
                if frame != self._latest:
                    self._latest = {**frame, "number": frame["number"] + 1}
