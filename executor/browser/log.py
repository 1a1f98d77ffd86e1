"""A session's log, in the form `[Executor][LEVEL] [SessionID] message`."""

import json
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from executor.browser.schema import Document

Level = Literal["DEBUG", "INFO", "WARN", "ERROR"]
LogSink = Callable[[Level, str], None]
"""Receives each line as it is written. It is called on the browser's thread and must not block."""

_RANKS = {"DEBUG": logging.DEBUG, "INFO": logging.INFO, "WARN": logging.WARNING, "ERROR": logging.ERROR}
_MAX_LINE = 2000
_logger = logging.getLogger("executor.browser")


class LoggingConfig(Document):
    """What is logged, and in which form. `structured` makes each line a JSON object."""

    level: Level = "INFO"
    prefix: str = Field("[Executor]", max_length=100)
    include_timestamp: bool = False
    include_session_id: bool = True
    include_module_id: bool = True
    structured: bool = False


class SessionLog:
    """Writes redacted, single lines to `sink`, or to Python's logging when there is none."""

    def __init__(
        self,
        session_id: str,
        threshold: Level | LoggingConfig,
        redact: Callable[[str], str],
        sink: LogSink | None = None,
    ) -> None:
        self._session_id = session_id
        self._config = LoggingConfig(level=threshold) if isinstance(threshold, str) else threshold
        self._redact = redact
        self._sink = sink

    def write(self, level: Level, message: str) -> None:
        """Log `message`. Line breaks become spaces, so that a page cannot forge an entry."""
        if _RANKS[level] < _RANKS[self._config.level]:
            return
        line = self._format(level, " ".join(self._redact(message)[:_MAX_LINE].splitlines()))
        if self._sink:
            self._sink(level, line)
        else:
            _logger.log(_RANKS[level], line)

    def _format(self, level: Level, text: str) -> str:
        config = self._config
        time = datetime.now(UTC).isoformat(timespec="milliseconds") if config.include_timestamp else ""
        session = self._session_id if config.include_session_id else ""
        module = config.prefix if config.include_module_id else ""
        if config.structured:
            fields = {"timestamp": time, "moduleId": module and "executor", "sessionId": session}
            return json.dumps({k: v for k, v in fields.items() if v} | {"level": level, "message": text})
        return " ".join(filter(None, [time, f"{module}[{level}]", session and f"[{session}]", text]))
