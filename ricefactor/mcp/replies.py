"""A tool's reply, cut to a size that leaves room in a model's context. It does not import Django."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from mcp import types

from executor.text import storable
from ricefactor.lib.errors import Refusal

#: The most characters of JSON in one reply.
MAX_REPLY = 24_000
#: Ever tighter limits on (characters in a string, items in a collection), tried until a reply fits.
_CUTS = ((MAX_REPLY, 200), (16_000, 100), (8000, 50), (4000, 50), (2000, 40), (800, 30), (300, 20), (80, 4))


@dataclass(frozen=True)
class Image:
    """A picture for the model to look at."""

    data: bytes
    media_type: str


@dataclass(frozen=True)
class Reply:
    """One JSON object, and perhaps a picture. `failed` tells the agent that it has something to correct."""

    document: dict[str, Any]
    failed: bool = False
    image: Image | None = None
    #: Pictures that come before `image`.
    earlier_images: Sequence[Image] = ()

    @classmethod
    def refusing(cls, refusal: Refusal) -> Self:
        """The refusal, shaped as in the JSON API."""
        return cls(refusal.to_dict(), failed=True)

    def to_result(self) -> types.CallToolResult:
        """Convert the reply to MCP's result type."""
        document = _bounded(self.document)
        text = types.TextContent(text=_encode(document))
        if self.image is None:
            return types.CallToolResult(content=[text], structured_content=document, is_error=self.failed)
        # Given structured content, some clients show the model nothing else.
        pictures = [
            types.ImageContent(data=base64.b64encode(image.data).decode(), mime_type=image.media_type)
            for image in (*self.earlier_images, self.image)
        ]
        return types.CallToolResult(content=[text, *pictures], is_error=self.failed)


def _bounded(document: dict[str, Any]) -> dict[str, Any]:
    for characters, items in _CUTS:
        cut = {name: _cut(value, characters, items) for name, value in document.items()}
        if len(_encode(cut)) <= MAX_REPLY:
            return cut
    return {name: _cut(value, 80, 0) for name, value in document.items()}


def _cut(value: object, characters: int, items: int) -> object:
    """Convert `value` to plain JSON, cutting the middle out of long strings and lists."""
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, dict):
        kept = {
            storable(str(name), 80): _cut(item, characters, items)
            for name, item in islice(value.items(), items)
        }
        return kept if len(value) <= items else {**kept, "…": f"[{len(value) - items:,} keys cut]"}
    if isinstance(value, list | tuple):
        if len(value) > items:
            half = items // 2
            value = [*value[:half], f"[{len(value) - 2 * half:,} items cut]", *value[len(value) - half :]]
        return [_cut(item, characters, items) for item in value]
    text, half = str(value), characters // 2
    if len(text) > characters:
        text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters cut]\n{text[-half:]}"
    return storable(text)


def _encode(document: dict[str, Any]) -> str:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))
