"""Error codes, the exception that carries one, and the StandardError that a reply shows."""

from __future__ import annotations

import uuid
from datetime import UTC, datetime
from enum import StrEnum, auto
from typing import Any, Literal

from executor.browser.schema import Document

Category = Literal["VALIDATION", "EXECUTION", "SYSTEM", "INTEGRATION"]
Severity = Literal["CRITICAL", "HIGH", "MEDIUM", "LOW"]


class NamedEnum(StrEnum):
    """An enum whose values are its upper-case names."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name


class Code(NamedEnum):
    """Every way a session or a command can fail."""

    BROWSER_LAUNCH_FAILED = auto()
    SELECTOR_NOT_FOUND = auto()
    ELEMENT_NOT_INTERACTABLE = auto()
    PAGE_LOAD_TIMEOUT = auto()
    SCREENSHOT_FAILED = auto()
    ASSERTION_FAILED = auto()
    BASELINE_NOT_FOUND = auto()
    BROWSER_CRASHED = auto()
    COMMAND_FAILED = auto()
    COMMAND_TIMEOUT = auto()
    HOST_NOT_ALLOWED = auto()
    INVALID_COMMAND = auto()
    INVALID_CONFIG = auto()
    INVALID_PLAN = auto()
    INVALID_SELECTOR = auto()
    NETWORK_ERROR = auto()
    PERSON_IN_CONTROL = auto()
    RATE_LIMITED = auto()
    SELECTOR_AMBIGUOUS = auto()
    SESSION_LIMIT_REACHED = auto()
    SESSION_NOT_FOUND = auto()
    TAB_NOT_FOUND = auto()
    VARIABLE_CYCLE = auto()
    VARIABLE_NOT_FOUND = auto()
    WRAPPED_ERROR = auto()


_GRADES: dict[Code, tuple[Category, Severity]] = {
    Code.BROWSER_LAUNCH_FAILED: ("SYSTEM", "CRITICAL"),
    Code.SELECTOR_NOT_FOUND: ("VALIDATION", "MEDIUM"),
    Code.ELEMENT_NOT_INTERACTABLE: ("VALIDATION", "MEDIUM"),
    Code.PAGE_LOAD_TIMEOUT: ("EXECUTION", "HIGH"),
    Code.SCREENSHOT_FAILED: ("EXECUTION", "LOW"),
}
_SUGGESTIONS = {
    Code.BROWSER_LAUNCH_FAILED: "Check browser installation and permissions",
    Code.SELECTOR_NOT_FOUND: "Verify element selector and wait for page load",
    Code.ELEMENT_NOT_INTERACTABLE: "Wait for element to become visible and enabled",
    Code.PAGE_LOAD_TIMEOUT: "Check network connection and increase timeout",
    Code.SCREENSHOT_FAILED: "Verify screenshot directory permissions",
    Code.ASSERTION_FAILED: "Compare the expectation with the step's screenshot and DOM",
    Code.BASELINE_NOT_FOUND: "Make a screenshot the baseline of that name, then run again",
    Code.BROWSER_CRASHED: "Open the page again, in a new session if this one has ended",
    Code.COMMAND_TIMEOUT: "Check whether the action took effect before you repeat it",
    Code.HOST_NOT_ALLOWED: "Open a session that names this host",
    Code.INVALID_COMMAND: "Correct the action or its parameters",
    Code.INVALID_CONFIG: "Correct the session's options",
    Code.INVALID_PLAN: "Correct the plan and submit it again",
    Code.INVALID_SELECTOR: "Use CSS, or a prefix: xpath=, text=, role=, label=, placeholder=, testid=, ref=",
    Code.NETWORK_ERROR: "Check that the site is running and that the worker can reach it",
    Code.PERSON_IN_CONTROL: "Nothing was done. Send the command again, and it waits for the person again",
    Code.RATE_LIMITED: "Send commands more slowly, or as one BATCH",
    Code.SELECTOR_AMBIGUOUS: "Use one of the listed selectors, or add '>> nth=0'",
    Code.SESSION_LIMIT_REACHED: "Close a session, or wait for one to expire",
    Code.SESSION_NOT_FOUND: "Open a new session",
    Code.TAB_NOT_FOUND: "Use a position in metadata.tabs, counted from 0",
    Code.VARIABLE_CYCLE: "Give one of the variables a value that does not lead back to itself",
    Code.VARIABLE_NOT_FOUND: "Set the variable first, or write $${ for a literal ${",
}


class StandardError(Document):
    """A failure as a reply shows it."""

    id: str
    category: Category
    severity: Severity
    code: Code
    message: str
    details: dict[str, Any] | None = None
    cause: StandardError | None = None
    timestamp: datetime
    module_id: Literal["executor"] = "executor"
    recoverable: bool
    retryable: bool
    suggested_action: str


class BrowserError(Exception):
    """A refusal or failure with a code, a message for people and details for programs."""

    def __init__(self, code: Code, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details

    def standard(self) -> StandardError:
        """Convert this error, and the one that caused it, to the form that a reply shows."""
        category, severity = _GRADES.get(self.code, ("INTEGRATION", "LOW"))
        return StandardError(
            id=str(uuid.uuid4()),
            category=category,
            severity=severity,
            code=self.code,
            message=self.message,
            details=self.details or None,
            cause=_wrap(self.__cause__) if self.__cause__ else None,
            timestamp=datetime.now(UTC),
            recoverable=self.code is not Code.BROWSER_LAUNCH_FAILED,
            retryable=self.code in (Code.PAGE_LOAD_TIMEOUT, Code.SCREENSHOT_FAILED),
            suggested_action=_SUGGESTIONS.get(self.code, "Check system resources and retry"),
        )


def headline(error: BaseException) -> str:
    """Return an exception's first line, up to any element that it quotes.

    Playwright shortens the elements it quotes, and half a secret could not be redacted.
    """
    return str(error).partition("\n")[0].partition(" <")[0] or type(error).__name__


def _wrap(cause: BaseException) -> StandardError:
    message = f"Wrapped error: {headline(cause)}"
    return BrowserError(Code.WRAPPED_ERROR, message, originalError=type(cause).__name__).standard()
