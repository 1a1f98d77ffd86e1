"""Paints over the secrets that a page shows, before its screenshot is kept or read by OCR.

The page hands over its texts and the search happens here, so a page never learns a secret from it.
"""

import asyncio
import bisect
import io
import itertools

from PIL import Image, ImageDraw
from playwright.async_api import Frame, JSHandle, Locator, Page

from executor.browser.redaction import Redactor
from executor.browser.scripts import script

Box = tuple[float, float, float, float]
_MARGIN = 3
#: Kinds of text, as js/texts.js marks them. A password field shows only dots.
_TEXT, _PASSWORD = "t", "p"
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


async def code_parts_in(locator: Locator, redactor: Redactor) -> set[str]:
    """Return the parts of a split code that the matching elements hold, such as the digit in one box."""
    if not redactor.has_codes:
        return set()
    elements = await locator.element_handles()
    if not elements:
        return set()
    handle = await elements[0].evaluate_handle(script("texts"))
    try:
        texts, kinds = await _texts(handle)
        parts = sorted(_code_parts(texts, kinds, redactor))
        inside = await handle.evaluate("(page, given) => page.within(...given)", [parts, elements])
        return {texts[node].strip() for node in inside}
    finally:
        await asyncio.gather(*(each.dispose() for each in (handle, *elements)))


async def _boxes_in(frame: Frame, redactor: Redactor) -> list[Box]:
    handle = await frame.evaluate_handle(script("texts"))
    try:
        texts, kinds = await _texts(handle)
        shown = ["" if kind == _PASSWORD else text for text, kind in zip(texts, kinds, strict=True)]
        # A secret may be split in the middle of a word, or stand alone only because its element ends.
        parts = [part for gap in ("", "\n") for part in _secret_parts(shown, gap, redactor)]
        parts += [[node, 0, _units(shown[node])] for node in sorted(_code_parts(shown, kinds, redactor))]
        return await handle.evaluate("(page, parts) => page.boxes(parts)", parts) if parts else []
    finally:
        await handle.dispose()


async def _texts(handle: JSHandle) -> tuple[list[str], str]:
    """Return the texts that js/texts.js has found, and a letter for the kind of each."""
    # One string crosses the wire far faster than thousands.
    joined, kinds = await handle.evaluate(
        "page => [page.texts.map(t => t.replaceAll('\\0', ' ')).join('\\0'), page.kinds]"
    )
    return joined.split("\0") if kinds else [], kinds


def _code_parts(texts: list[str], kinds: str, redactor: Redactor) -> set[int]:
    """Find the fields, and the text nodes, that spell a code between them."""
    found = set()
    for in_fields in (True, False):
        nodes = [node for node, kind in enumerate(kinds) if (kind != _TEXT) == in_fields]
        parts = redactor.code_parts([texts[node] for node in nodes], in_fields=in_fields)
        found |= {nodes[index] for index in parts}
    return found


def _secret_parts(texts: list[str], gap: str, redactor: Redactor) -> list[list[int]]:
    """Find secrets, even those split over several nodes, as [node, start, end] in UTF-16 units."""
    starts = [0, *itertools.accumulate(len(text) + len(gap) for text in texts)]
    parts = []
    for start, end in redactor.spans(gap.join(texts)):
        for node in range(bisect.bisect_right(starts, start) - 1, bisect.bisect_left(starts, end)):
            if texts[node]:
                prefixes = (texts[node][: max(0, position - starts[node])] for position in (start, end))
                parts.append([node, *map(_units, prefixes)])
    return parts


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
