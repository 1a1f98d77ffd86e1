"""Screenshots as the API and the command line show them. Field names are in camelCase."""

from datetime import datetime
from typing import Self

from pydantic import Field

from executor.browser import CleanupConfig, Difference, Document, Region
from ricefactor.screenshots.conf import ScreenshotSettings
from ricefactor.screenshots.models import Annotation, Screenshot


class ScreenshotOut(Document):
    screenshot_id: str
    session_id: str
    action_type: str
    url: str
    title: str
    format: str
    width: int
    height: int
    file_size: int
    full_page: bool
    truncated: bool
    timestamp: datetime

    @classmethod
    def of(cls, shot: Screenshot, **more: object) -> Self:
        return cls(
            screenshot_id=shot.key,
            session_id=shot.session_id,
            action_type=shot.action,
            url=shot.page_url,
            title=shot.page_title,
            format=shot.format,
            width=shot.width,
            height=shot.height,
            file_size=shot.size,
            full_page=shot.full_page,
            truncated=shot.truncated,
            timestamp=shot.created_at,
            **more,
        )


class AnnotationIn(Region):
    text: str


class AnnotationOut(AnnotationIn):
    id: int
    author: str

    @classmethod
    def of(cls, note: Annotation) -> Self:
        area = {name: getattr(note, name) for name in Region.model_fields}
        return cls(id=note.pk, author=note.author.username, text=note.text, **area)


class ScreenshotDetail(ScreenshotOut):
    text: str | None = Field(description="What OCR read; null without Tesseract.")
    baselines: list[str]
    annotations: list[AnnotationOut]


class DiffOut(Difference):
    threshold: float
    passed: bool


class BaselineIn(Document):
    name: str


class CleanupIn(Document):
    """Limits for one clean-up. Those that are left out come from the installation's settings."""

    max_age: int | None = Field(None, ge=0, le=10**13, description="In milliseconds.")
    max_count: int | None = Field(None, ge=0, le=10**9, description="For each session.")
    session_id: str = ""

    def policy(self) -> CleanupConfig:
        """The installation's policy, with these limits."""
        limits = self.model_dump(include={"max_age", "max_count"}, exclude_none=True, by_alias=False)
        return ScreenshotSettings.load().cleanup.replace(**limits)


class CleanupOut(Document):
    removed: int
