"""What commands and sessions hand back."""

import uuid
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from pydantic import Field

from executor.browser.commands import Command
from executor.browser.errors import BrowserError, StandardError
from executor.browser.schema import Document


class CommandResponse(Document):
    """The reply to a command. `duration` is in milliseconds."""

    success: bool
    command_id: str = Field(default_factory=lambda: str(uuid.uuid4()))
    dom: str = ""
    screenshot_id: str = ""
    duration: int = 0
    error: StandardError | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def refusal(cls, error: BrowserError) -> Self:
        """Reply to a command that never reached the page."""
        metadata: dict[str, Any] = {"dialogs": [], "tabs": [], "blocked": []}
        return cls(success=False, error=error.standard(), metadata=metadata)


@dataclass(frozen=True)
class Screenshot:
    """An image of the page after a step. `truncated` says that the page went on beyond it."""

    id: str
    session_id: str
    action: str
    file_name: str
    format: str
    width: int
    height: int
    full_page: bool
    truncated: bool
    taken_at: datetime
    data: bytes = field(repr=False)

    def metadata(self) -> dict[str, Any]:
        """Describe the image, as replies and sidecar files do."""
        return {
            "id": self.id,
            "sessionId": self.session_id,
            "actionType": self.action,
            "fileName": self.file_name,
            "format": self.format,
            "width": self.width,
            "height": self.height,
            "fileSize": len(self.data),
            "fullPage": self.full_page,
            "truncated": self.truncated,
            "timestamp": self.taken_at.isoformat(),
        }


@dataclass(frozen=True)
class StepResult:
    """One command's outcome, with secrets already removed.

    `command` is the step as it can be replayed, and `dom` is the page whatever the reply left out.
    For IF, BATCH and PARALLEL, `parts` holds the plain steps that ran.
    """

    command: Command
    response: CommandResponse
    screenshot: Screenshot | None = None
    dom: str = field(default="", repr=False)
    parts: tuple["StepResult", ...] = ()

    @property
    def steps(self) -> tuple["StepResult", ...]:
        """The plain steps that ran: the parts, or else this step itself."""
        return self.parts or (self,)

    @property
    def console_errors(self) -> list[str]:
        """The console errors and uncaught exceptions since the step before."""
        return [entry["text"] for entry in self.response.metadata.get("consoleErrors", [])]


@dataclass(frozen=True)
class Recordings:
    """A closed session's WebM video and Playwright trace, if it asked for them."""

    video: bytes | None = field(default=None, repr=False)
    trace: bytes | None = field(default=None, repr=False)
