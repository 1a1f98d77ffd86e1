"""Periodic tasks: scheduled clean-up, and OCR, which runs here so that no step waits for it."""

import time
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from executor.browser.images import can_read_text
from ricefactor.runs.jobs import periodic
from ricefactor.screenshots import files
from ricefactor.screenshots.actions import clean_up
from ricefactor.screenshots.conf import ScreenshotSettings
from ricefactor.screenshots.models import Screenshot

# OCR pauses this long after any screenshot, to leave the processor to the session's next step.
_IDLE_TIME = timedelta(seconds=5)
#: A screenshot that has waited this long is read even while sessions are busy.
_MAX_DELAY = timedelta(minutes=2)


@periodic(seconds=30)
def clean_up_when_due() -> None:
    """Clean up as often as the schedule says, counting across restarts."""
    policy, stamp = ScreenshotSettings.load().cleanup, settings.RICEFACTOR_HOME / "screenshots-cleaned"
    if policy.enabled and (
        not stamp.exists() or time.time() - stamp.stat().st_mtime >= policy.interval_seconds
    ):
        clean_up(None, policy)
        stamp.touch()


@periodic(seconds=3)
def read_new_screenshots() -> None:
    """Read the text of unread screenshots, newest first. Workers claim each one, so none is read twice."""
    if not (ScreenshotSettings.load().ocr and can_read_text()):
        return
    for _ in range(20):
        now = timezone.now()
        busy = Screenshot.objects.filter(created_at__gte=now - _IDLE_TIME).exists()
        unread = Screenshot.objects.filter(
            text_read=False, created_at__lt=now - (_MAX_DELAY if busy else _IDLE_TIME)
        )
        if (shot := unread.order_by("-created_at").first()) is None:
            return
        if unread.filter(pk=shot.pk).update(text_read=True):
            files.read_text(shot)
