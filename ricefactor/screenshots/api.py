"""API routes for screenshots."""

from datetime import date
from typing import Annotated, Any

from django.http import HttpResponse
from ninja import Query, Router

from executor.browser import DEFAULT_THRESHOLD, Region
from executor.browser.images import can_read_text
from ricefactor.lib.schemas import Page
from ricefactor.screenshots import actions, files
from ricefactor.screenshots.schemas import (
    AnnotationIn,
    AnnotationOut,
    BaselineIn,
    CleanupIn,
    CleanupOut,
    DiffOut,
    ScreenshotDetail,
    ScreenshotOut,
)
from ricefactor.web.api import ApiRequest, Limit, paginate

router = Router(tags=["Screenshots"], by_alias=True)
_USUAL_LIMITS = CleanupIn()


def binary_reply(*content_types: str) -> dict[str, Any]:
    """The OpenAPI description of a route that answers with a file."""
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in content_types}
    return {"responses": {200: {"description": "The file", "content": content}}}


@router.get("/screenshots", response=Page[ScreenshotOut])
def list_screenshots(
    request: ApiRequest,
    limit: Limit,
    session: str = "",
    action: str = "",
    since: date | None = None,
    until: date | None = None,
    q: str = "",
    cursor: str = "",
) -> dict[str, Any]:
    """Newest first. `q` searches the text that OCR read, and the page's title and address."""
    rows = actions.list_screenshots(
        request.auth, session=session, action=action, since=since, until=until, words=q
    )
    return paginate(rows, ScreenshotOut.of, cursor, limit)


@router.post("/screenshots/cleanup", response=CleanupOut)
def clean_up(request: ApiRequest, body: CleanupIn = _USUAL_LIMITS) -> CleanupOut:
    """Remove old screenshots now (admins). Baselines and those that back an approval stay."""
    return CleanupOut(removed=actions.clean_up(request.auth, body.policy(), body.session_id))


@router.get("/screenshots/{id}", openapi_extra=binary_reply("image/png", "image/jpeg"))
def get_image(request: ApiRequest, id: str) -> HttpResponse:
    """The image."""
    return files.image_response(actions.find_screenshot(request.auth, id))


@router.delete("/screenshots/{id}", response=CleanupOut)
def delete_screenshot(request: ApiRequest, id: str) -> CleanupOut:
    """Remove one screenshot (reviewers)."""
    actions.delete_screenshot(request.auth, actions.find_screenshot(request.auth, id))
    return CleanupOut(removed=1)


@router.get("/screenshots/{id}/metadata", response=ScreenshotDetail)
def get_metadata(request: ApiRequest, id: str) -> ScreenshotDetail:
    """Its size, text, baselines and notes. The text is read now if that has not happened yet."""
    shot = actions.find_screenshot(request.auth, id)
    if not shot.text and can_read_text():
        files.read_text(shot)
    return ScreenshotDetail.of(
        shot,
        text=shot.text if shot.text_read else None,
        baselines=[baseline.name for baseline in shot.baselines.all()],
        annotations=[AnnotationOut.of(note) for note in shot.annotations.select_related("author")],
    )


@router.get("/screenshots/{id}/diff", response=DiffOut)
def get_diff(
    request: ApiRequest,
    id: str,
    against: str,
    threshold: Annotated[float, Query(DEFAULT_THRESHOLD, ge=0, le=1)],
) -> DiffOut:
    """Compare with a baseline's name or another screenshot's id. `threshold` is a share of the pixels."""
    shot = actions.find_screenshot(request.auth, id)
    reference = actions.find_reference(request.auth, shot.repository, against)
    difference = actions.compare_screenshots(reference, shot)
    return DiffOut(**dict(difference), threshold=threshold, passed=difference.ratio <= threshold)


@router.post("/screenshots/{id}/baseline", response=BaselineIn)
def set_baseline(request: ApiRequest, id: str, body: BaselineIn) -> BaselineIn:
    """Make it the baseline of that name in its repository (reviewers)."""
    baseline = actions.set_baseline(request.auth, actions.find_screenshot(request.auth, id), body.name)
    return BaselineIn(name=baseline.name)


@router.post("/screenshots/{id}/annotations", response=AnnotationOut)
def annotate(request: ApiRequest, id: str, body: AnnotationIn) -> AnnotationOut:
    """Put a note on a rectangle of the image."""
    area = Region(x=body.x, y=body.y, width=body.width, height=body.height)
    return AnnotationOut.of(
        actions.annotate(request.auth, actions.find_screenshot(request.auth, id), area, body.text)
    )
