"""Recording what a session did: its steps, screenshots, video and trace."""

import logging
import threading
import zlib
from datetime import datetime
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import Error as DatabaseError, transaction
from django.db.models.fields.files import FieldFile
from django.dispatch import receiver
from django.http import HttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from executor.browser import Action, BrowserError, Code, CommandResponse, Recordings, StepResult, describe
from executor.text import storable, storable_json
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import NotFound
from ricefactor.messaging import wakeups
from ricefactor.screenshots.actions import cleaned, find_reference
from ricefactor.screenshots.files import Source, file_response, read, write_image
from ricefactor.screenshots.models import Screenshot
from ricefactor.sessions.models import Session, Step

RECORDINGS = {"video": "video/webm", "trace": "application/zip"}

logger = logging.getLogger(__name__)
_ONLY_READ = (Action.GET_DOM, Action.GET_SNAPSHOT, Action.GET_NETWORK)


class Recorder:
    """Stores what one live session does, and finds the baselines that it asks for."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._baselines: dict[str, str] = {}
        self._lock = threading.Lock()

    def record(self, result: StepResult) -> None:
        """Store a command's steps. If that fails, add a warning to the reply, since the command has run."""
        session = self._session
        source = Source(session.owner, session.repository, session.title, session.get_absolute_url())
        for step in result.steps:
            if diff := step.response.metadata.get("diff"):
                diff["baselineId"] = self._baselines.get(diff["baseline"], "")
        shots = [_write_image(step, source, result.response) for step in result.steps]
        rows = [
            _row(session, number, step, shot)
            for number, (step, shot) in enumerate(
                zip(result.steps, shots, strict=True), session.step_count + 1
            )
        ]
        _note_replay(rows, result)
        session.step_count += len(rows)
        try:
            with transaction.atomic():
                row = Session.objects.filter(pk=session.pk)
                row.update(step_count=session.step_count, last_activity=timezone.now())
                Screenshot.objects.bulk_create(shot for shot in shots if shot)
                Step.objects.bulk_create(rows)
                _keep_evidence([step for step in rows if session.plan_id and not step.success])
                wakeups.announce(wakeups.CHANGES)
        except DatabaseError as error:
            logger.warning("A step of session %s was not recorded: %s", session.pk, error)
            _without_screenshot(result.response, "The step ran, but the database could not record it")

    def load_baseline(self, name: str) -> bytes | None:
        """Return the baseline image with this name, and remember its id, since the name can be reassigned."""
        try:
            shot = find_reference(self._session.owner, self._session.repository, name)
            self._baselines[name] = shot.key
            return read(shot.file)
        except NotFound:
            return None
        finally:
            release_connection()

    def keep_download(self, name: str, data: bytes) -> str:
        """Store a file that a page offered, and return its route in the API."""
        session = self._session
        with self._lock:
            number = len(session.downloads) + 1
            stored = default_storage.save(f"{session.pk}/download-{number}", ContentFile(data))
            session.downloads.append({"name": name, "file": stored})
            Session.objects.filter(pk=session.pk).update(downloads=session.downloads)
        release_connection()
        return f"/api/v1/sessions/{session.pk}/downloads/{number}"


def download_response(session: Session, number: int) -> HttpResponse:
    """A reply with a download, as a file that no browser shows or runs."""
    if not 0 < number <= len(session.downloads):
        raise NotFound("There is no such download, or clean-up has removed it.")
    kept = session.downloads[number - 1]
    response = file_response(
        read(FieldFile(session, Session.video.field, kept["file"])), "application/octet-stream"
    )
    response["Content-Disposition"] = content_disposition_header(True, kept["name"]) or "attachment"
    return response


def _keep_evidence(failed: list[Step]) -> None:
    """Exempt the screenshots and baselines of a plan's failed steps from clean-up."""
    for step in failed:
        keys = [
            step.screenshot.key if step.screenshot else "",
            step.metadata.get("diff", {}).get("baselineId"),
        ]
        Screenshot.objects.filter(key__in=keys).update(kept=True)


def store_recordings(session: Session, recordings: Recordings) -> None:
    """Store the video and the trace, if there are any."""
    contents = {"video": ("video.webm", recordings.video), "trace": ("trace.zip", recordings.trace)}
    for field, (name, data) in contents.items():
        if data:
            stored = default_storage.save(f"{session.pk}/{name}", ContentFile(data))
            Session.objects.filter(pk=session.pk).update(**{field: stored})


def recording_response(session: Session, kind: str) -> HttpResponse:
    """A reply with the session's video or trace."""
    if kind not in RECORDINGS or not getattr(session, kind):
        raise NotFound("There is no such recording: a session must ask for it, and have ended.")
    return file_response(read(getattr(session, kind)), RECORDINGS[kind])


@receiver(cleaned)
def forget_old_pages(cutoff: datetime, **_: Any) -> None:
    """DOMs, videos, traces and downloads last as long as screenshots do. The steps themselves stay."""
    old_steps = Step.objects.filter(created_at__lt=cutoff, compressed_dom__isnull=False, screenshot=None)
    old_steps.update(compressed_dom=None)
    recorded = Session.objects.filter(ended_at__lt=cutoff, saved_as=None).exclude(
        video="", trace="", downloads=[]
    )
    for pk, downloads, *names in recorded.values_list("pk", "downloads", "video", "trace"):
        Session.objects.filter(pk=pk).update(video="", trace="", downloads=[])
        for name in filter(None, [*names, *(each["file"] for each in downloads)]):
            default_storage.delete(name)


def _write_image(step: StepResult, source: Source, reply: CommandResponse) -> Screenshot | None:
    if step.screenshot is None:
        return None
    try:
        return write_image(step, source)
    except Exception as error:  # Each storage backend has errors of its own.
        logger.warning("Screenshot %s was not stored: %s", step.screenshot.id, error)
        for response in (step.response, reply):
            _without_screenshot(response, f"The screenshot could not be stored ({type(error).__name__})")
        return None


def _without_screenshot(response: CommandResponse, reason: str) -> None:
    response.screenshot_id = ""
    response.metadata.pop("screenshot", None)
    response.metadata["screenshotError"] = BrowserError(Code.SCREENSHOT_FAILED, reason).standard().to_json()
    if reason not in response.metadata["warnings"]:
        response.metadata["warnings"].append(reason)


def _row(session: Session, number: int, step: StepResult, shot: Screenshot | None) -> Step:
    response = step.response
    return Step(
        session=session,
        number=number,
        action=step.command.action,
        description=storable(describe(step.command), 1000),
        success=response.success,
        error=response.error.to_json() if response.error else None,
        metadata={key: value for key, value in response.metadata.items() if key != "snapshot"},
        duration=response.duration,
        screenshot=shot,
        compressed_dom=zlib.compress(step.dom.encode(), 1) if step.dom else None,
    )


def _note_replay(rows: list[Step], result: StepResult) -> None:
    """Store the command that a saved plan repeats for each step. An IF or a PARALLEL is stored whole."""
    whole = any(command.action in (Action.IF, Action.PARALLEL) for command in result.command.walk())
    for row, step in zip(rows, [result] if whole else result.steps, strict=False):
        if step.response.success and step.command.action not in _ONLY_READ:
            row.replay = storable_json(step.command.to_json())
