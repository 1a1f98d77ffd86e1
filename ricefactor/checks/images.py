"""Serving the screenshots of a comparison to those who may see its proposal."""

import re

from django.core.files.storage import default_storage
from django.http import FileResponse

from ricefactor.artifacts.models import Artifact
from ricefactor.lib.errors import NotFound


def image_response(artifact: Artifact, comparison_id: int, name: str) -> FileResponse:
    """The image. Its name is a hash of its contents, so a browser may keep it."""
    comparison = artifact.comparisons.filter(pk=comparison_id).first()
    named = re.fullmatch(r"[0-9a-f]{24}\.(png|jpeg)", name)
    if not (comparison and named and default_storage.exists(path := comparison.image_path(name))):
        raise NotFound("There is no such screenshot.")
    headers = {"Cache-Control": "private, max-age=86400"}
    return FileResponse(default_storage.open(path), content_type=f"image/{named[1]}", headers=headers)
