"""Compares two screenshots: how much changed, and where."""

import io
from collections.abc import Iterable
from functools import reduce
from math import ceil, floor

from PIL import Image, ImageChops

from executor.browser.schema import Document

DEFAULT_TOLERANCE = 16
MAX_REGIONS = 50
_CELL = 12
#: Letters reach this far out of their box.
_FRINGE = 2


class Region(Document):
    """A rectangle in an image, in pixels."""

    x: int
    y: int
    width: int
    height: int


class Difference(Document):
    """`width` and `height` cover both images; what only one of them covers counts as changed."""

    width: int
    height: int
    changed_pixels: int
    ratio: float
    size_changed: bool
    regions: list[Region]


def compare(
    before: bytes,
    after: bytes,
    *,
    tolerance: int = DEFAULT_TOLERANCE,
    ignoring: Iterable[tuple[float, float, float, float]] = (),
) -> Difference:
    """Compare two PNG or JPEG images, apart from the boxes (x, y, width, height) in `ignoring`.

    A pixel has changed if a channel moved by more than `tolerance`.
    """
    first, second = (Image.open(io.BytesIO(data)).convert("RGB") for data in (before, after))
    distance = reduce(ImageChops.lighter, ImageChops.difference(first, second).split())
    size = (max(first.width, second.width), max(first.height, second.height))
    mask = Image.new("L", size, 0)
    for image in (first, second):
        mask.paste(255, (0, 0, *image.size))
    mask.paste(distance.point([255 * (level > tolerance) for level in range(256)]))
    for x, y, width, height in ignoring:
        mask.paste(
            0, (floor(x) - _FRINGE, floor(y) - _FRINGE, ceil(x + width) + _FRINGE, ceil(y + height) + _FRINGE)
        )
    changed = mask.histogram()[255]
    return Difference(
        width=size[0],
        height=size[1],
        changed_pixels=changed,
        ratio=changed / (size[0] * size[1]),
        size_changed=first.size != second.size,
        regions=_regions(mask) if changed else [],
    )


def _regions(mask: Image.Image) -> list[Region]:
    """Group changed pixels that lie near each other. The largest groups are kept, in reading order."""
    grid = mask.reduce(_CELL)  # One changed pixel of 144 still rounds to more than 0.
    cells = {divmod(index, grid.width) for index, value in enumerate(grid.tobytes()) if value}
    regions = []
    while cells:
        rows, columns = zip(*_take_group(cells), strict=True)
        x, y = min(columns) * _CELL, min(rows) * _CELL
        area = mask.crop((x, y, (max(columns) + 1) * _CELL, (max(rows) + 1) * _CELL))
        left, top, right, bottom = area.getbbox() or (0, 0, *area.size)
        regions.append(Region(x=x + left, y=y + top, width=right - left, height=bottom - top))
    largest = sorted(regions, key=lambda region: region.width * region.height)[-MAX_REGIONS:]
    return sorted(largest, key=lambda region: (region.y, region.x))


def _take_group(cells: set[tuple[int, int]]) -> list[tuple[int, int]]:
    group = [cells.pop()]
    for row, column in group:
        near = {(row + down, column + across) for down in (-1, 0, 1) for across in (-2, -1, 0, 1, 2)} & cells
        cells -= near
        group += near
    return group
