"""Where sessions join the other apps' work."""

from datetime import datetime
from typing import Any

from django.core.files.storage import default_storage
from django.dispatch import receiver

from executor.code.artifacts import Envelope
from ricefactor.artifacts.signals import validating
from ricefactor.screenshots.signals import cleaned
from ricefactor.sessions.models import Session, Step


@receiver(validating)
def check_plan(envelope: Envelope, **_: Any) -> None:
    """Refuse a BrowserPlan that could not run, before anyone reviews it."""
    if envelope.artifact_type == "BrowserPlan":
        from ricefactor.sessions.plans import read_plan  # Most commands never need the browser's modules.

        read_plan(envelope.to_dict()["payload"])


@receiver(cleaned)
def forget_old_pages(cutoff: datetime, **_: Any) -> None:
    """DOMs, videos and traces last as long as screenshots do. The steps themselves stay."""
    old_steps = Step.objects.filter(created_at__lt=cutoff, compressed_dom__isnull=False, screenshot=None)
    old_steps.update(compressed_dom=None)
    recorded = Session.objects.filter(ended_at__lt=cutoff, saved_as=None).exclude(video="", trace="")
    for pk, *names in recorded.values_list("pk", "video", "trace"):
        Session.objects.filter(pk=pk).update(video="", trace="")
        for name in filter(None, names):
            default_storage.delete(name)
