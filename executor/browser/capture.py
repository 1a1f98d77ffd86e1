"""Takes a step's screenshot: quickly, bounded in size, and with secrets covered."""

import asyncio
import contextlib
import io
import uuid
from datetime import UTC, datetime
from functools import partial
from typing import Any

from PIL import Image
from playwright.async_api import FloatRect

from executor.browser import masking
from executor.browser.config import DEFAULT_NAME_TEMPLATE
from executor.browser.errors import BrowserError, Code
from executor.browser.results import Screenshot
from executor.browser.step import StepContext

MAX_WIDTH = 4000
_DEFAULT_QUALITY = 80
_MASKING_TRIES = 6


async def take_screenshot(step: StepContext, reading: asyncio.Future[Any]) -> Screenshot:
    """Take the step's screenshot. Only a full-page one waits for `reading`, which gives the page's size."""
    session = step.session
    options, viewport = session.config.screenshots, session.config.viewport
    clip, truncated = None, False
    if options.full_page:
        page = await asyncio.shield(reading)
        width, height = max(page["width"], viewport.width), max(page["height"], viewport.height)
        if (width, height) != (viewport.width, viewport.height):
            clip = FloatRect(x=0, y=0, width=min(width, MAX_WIDTH), height=min(height, options.max_height))
            truncated = width > MAX_WIDTH or height > options.max_height
    async with session.picturing if session.is_watched else contextlib.nullcontext():
        return _named(step, await pixels(step, clip), truncated)


async def pixels(step: StepContext, clip: FloatRect | None) -> bytes:
    """The image of a part of the whole page, or with no `clip` of the window, with secrets painted over.

    A picture counts only if the secrets were in the same places just before and just after it.
    """
    if not step.session.redactor:
        return await _bare_pixels(step, clip)
    left, top = (clip["x"], clip["y"]) if clip else (0, 0)
    measure = partial(masking.secret_boxes, step.page, step.session.redactor, in_document=clip is not None)
    boxes = await measure()
    for _ in range(_MASKING_TRIES):
        data = await _bare_pixels(step, clip)
        earlier, boxes = boxes, await measure()
        if earlier == boxes:
            boxes = [(x - left, y - top, width, height) for x, y, width, height in boxes]
            return await asyncio.to_thread(masking.paint, data, boxes) if boxes else data
    raise BrowserError(Code.SCREENSHOT_FAILED, "a secret keeps moving on the page, and cannot be covered")


async def _bare_pixels(step: StepContext, clip: FloatRect | None) -> bytes:
    options = step.session.config.screenshots
    quality = None
    if options.format == "jpeg":
        quality = _DEFAULT_QUALITY if options.quality is None else options.quality
    if not step.tab.camera:
        return await step.page.screenshot(
            type=options.format, quality=quality, clip=clip, full_page=clip is not None, caret="initial"
        )
    request: dict[str, Any] = {"format": options.format, "optimizeForSpeed": True}
    if quality is not None:
        request["quality"] = quality
    if clip:
        request |= {"clip": {**clip, "scale": 1}, "captureBeyondViewport": True}
    return await step.tab.camera.capture(**request)


def _named(step: StepContext, data: bytes, truncated: bool) -> Screenshot:
    options, now = step.session.config.screenshots, datetime.now(UTC)
    fields = {
        "sessionId": step.session.session_id,
        "timestamp": int(now.timestamp() * 1000),
        "actionType": step.command.action.value,
        "uuid": uuid.uuid4(),
    }
    with Image.open(io.BytesIO(data)) as image:
        width, height = image.size
    return Screenshot(
        id=DEFAULT_NAME_TEMPLATE.format(**fields),
        session_id=step.session.session_id,
        action=step.command.action.value,
        file_name=f"{options.name_template.format(**fields)[:200]}.{options.format}",
        format=options.format,
        width=width,
        height=height,
        full_page=options.full_page,
        truncated=truncated,
        taken_at=now,
        data=data,
    )
