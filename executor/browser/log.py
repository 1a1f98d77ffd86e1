"""A session's log, in the form `[Executor][LEVEL] [SessionID] message`."""

import logging
from collections.abc import Callable
from typing import Literal

Level = Literal["DEBUG", "INFO", "WARN", "ERROR"]
LogSink = Callable[[Level, str], None]
"""Receives each line as it is written. It is called on the browser's thread and must not block."""

_RANKS = {"DEBUG": logging.DEBUG, "INFO": logging.INFO, "WARN": logging.WARNING, "ERROR": logging.ERROR}
_MAX_LINE = 2000
_logger = logging.getLogger("executor.browser")


class SessionLog:
    """Writes redacted, single lines to `sink`, or to Python's logging when there is none."""

    def __init__(
        self, session_id: str, threshold: Level, redact: Callable[[str], str], sink: LogSink | None = None
    ) -> None:
        self._session_id = session_id
        self._threshold = _RANKS[threshold]
        self._redact = redact
        self._sink = sink

    def write(self, level: Level, message: str) -> None:
        """Log `message`. Line breaks become spaces, so that a page cannot forge an entry."""
        if _RANKS[level] < self._threshold:
            return
        text = " ".join(self._redact(message)[:_MAX_LINE].splitlines())
        line = f"[Executor][{level}] [{self._session_id}] {text}"
        if self._sink:
            self._sink(level, line)
        else:
            _logger.log(_RANKS[level], line)
