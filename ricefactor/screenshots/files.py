"""A screenshot's files, and what is derived from them. All of it goes through Django's storage API."""

import logging
from dataclasses import dataclass
from pathlib import PurePosixPath

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models.fields.files import FieldFile
from django.http import HttpResponse

from executor.browser import StepResult, images
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.lib.errors import NotFound
from ricefactor.repos.models import Repository
from ricefactor.screenshots.models import Screenshot

NOT_SHARED = "Processes with separate homes must share a bucket: set RICEFACTOR_S3_BUCKET for all of them."

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """What took a screenshot: its owner, and the dashboard page of the session or check."""

    owner: User
    repository: Repository | None
    title: str
    url: str


def write_image(step: StepResult, source: Source) -> Screenshot:
    """Put a step's image in the storage and return its row, unsaved, for the caller's transaction."""
    shot, metadata = step.screenshot, step.response.metadata
    assert shot is not None
    name, unique = PurePosixPath(shot.session_id, shot.file_name), shot.id[-12:]
    if unique not in name.stem:  # Object stores overwrite files, so every name must be unique.
        name = name.with_stem(f"{name.stem}_{unique}")
    return Screenshot(
        key=shot.id,
        session_id=shot.session_id,
        source_title=storable(source.title, 300),
        source_url=source.url,
        owner=source.owner,
        repository=source.repository,
        action=shot.action,
        page_url=storable(metadata.get("url", ""), 2000),
        page_title=storable(metadata.get("title", ""), 300),
        file=default_storage.save(str(name), ContentFile(shot.data)),
        format=shot.format,
        width=shot.width,
        height=shot.height,
        size=len(shot.data),
        full_page=shot.full_page,
        truncated=shot.truncated,
        created_at=shot.taken_at,
    )


def read(file: FieldFile) -> bytes:
    """A stored file's bytes."""
    try:
        with default_storage.open(file.name or "") as stored:
            return bytes(stored.read())
    except FileNotFoundError:
        raise NotFound(f"The file is not in this process's storage. {NOT_SHARED}") from None


def thumbnail_of(shot: Screenshot) -> bytes:
    """The thumbnail. It is made when first asked for, so that taking a step never waits for it."""
    if shot.thumbnail:
        return read(shot.thumbnail)
    data = images.thumbnail(read(shot.file))
    name = default_storage.save(f"{shot.file.name}.thumbnail.webp", ContentFile(data))
    Screenshot.objects.filter(pk=shot.pk, thumbnail="").update(thumbnail=name)
    if not Screenshot.objects.filter(pk=shot.pk, thumbnail=name).exists():
        default_storage.delete(name)
    return data


def read_text(shot: Screenshot) -> None:
    """Fill in `shot.text` by OCR. An image that cannot be read is not tried again."""
    try:
        shot.text = storable(images.read_text(read(shot.file)), 100_000)
    except (OSError, NotFound) as error:
        logger.warning("No text was read from screenshot %s: %s", shot.key, error)
    shot.text_read = True
    Screenshot.objects.filter(pk=shot.pk).update(text=shot.text, text_read=True)


def image_response(shot: Screenshot) -> HttpResponse:
    """A reply with the image."""
    return file_response(read(shot.file), f"image/{shot.format}")


def file_response(data: bytes, content_type: str) -> HttpResponse:
    """A reply with a file that never changes, and that only its viewer's browser may cache."""
    return HttpResponse(data, content_type, headers={"Cache-Control": "private, max-age=86400, immutable"})
