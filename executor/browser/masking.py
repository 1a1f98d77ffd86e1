"""Paints over the secrets that a page shows, before its screenshot is kept or read by OCR.

The page hands over its texts and the search happens here, so a page never learns a secret from it.
"""

import bisect
import io
import itertools

from PIL import Image, ImageDraw
from playwright.async_api import Frame, Page

from executor.browser.redaction import Redactor
from executor.browser.scripts import script

Box = tuple[float, float, float, float]
_MARGIN = 3
_SCROLL = "[document.scrollingElement?.scrollLeft ?? 0, document.scrollingElement?.scrollTop ?? 0]"


async def secret_boxes(page: Page, redactor: Redactor, *, in_document: bool) -> list[Box]:
    """Return where secrets are drawn, as x, y, width and height in the window, or else in the document."""
    boxes: list[Box] = []
    for frame in page.frames:
        # A frame that has no document yet shows nothing, and would never answer.
        if not frame.url or not (found := await _boxes_in(frame, redactor)):
            continue
        if frame is page.main_frame:
            boxes += found
        elif outer := await (await frame.frame_element()).bounding_box():
            # Borders and transforms shift a frame's content, so all of it is covered.
            boxes.append((outer["x"], outer["y"], outer["width"], outer["height"]))
    left, top = await page.evaluate(_SCROLL) if boxes and in_document else (0, 0)
    return [(x + left, y + top, width, height) for x, y, width, height in boxes]


def paint(data: bytes, boxes: list[Box]) -> bytes:
    """Return the image with `boxes` filled in."""
    with Image.open(io.BytesIO(data)) as original:
        image, kind = original.convert("RGB"), original.format
    draw = ImageDraw.Draw(image)
    for left, top, width, height in boxes:
        draw.rectangle(
            (left - _MARGIN, top - _MARGIN, left + width + _MARGIN, top + height + _MARGIN), "#1f2430"
        )
    output = io.BytesIO()
    image.save(output, kind, compress_level=1, quality=85)
    return output.getvalue()


async def _boxes_in(frame: Frame, redactor: Redactor) -> list[Box]:
    handle = await frame.evaluate_handle(script("texts"))
    try:
        # One string crosses the wire far faster than thousands.
        joined: str = await handle.evaluate(
            "page => page.texts.map(t => t.replaceAll('\\0', ' ')).join('\\0')"
        )
        parts = _secret_parts(joined.split("\0"), redactor)
        return await handle.evaluate("(page, parts) => page.boxes(parts)", parts) if parts else []
    finally:
        await handle.dispose()


def _secret_parts(texts: list[str], redactor: Redactor) -> list[list[int]]:
    """Find secrets, even those split over several nodes, as [node, start, end] in UTF-16 units."""
    starts = [0, *itertools.accumulate(map(len, texts))]
    parts = []
    for start, end in redactor.spans("".join(texts)):
        for node in range(bisect.bisect_right(starts, start) - 1, bisect.bisect_left(starts, end)):
            prefixes = (texts[node][: max(0, position - starts[node])] for position in (start, end))
            parts.append([node, *(len(text.encode("utf-16-le", "replace")) // 2 for text in prefixes)])
    return parts
