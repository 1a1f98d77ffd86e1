"""Reading a request's body within the limits: the same for pages, the API and /mcp."""

from collections.abc import Awaitable, Callable, Mapping
from io import BytesIO
from typing import Any

from django.conf import settings

from ricefactor.errors import Invalid, RequestTooLarge

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]

#: Room for the largest artifact. Once parsed, a value takes some 25 times its least size in the body.
MAX_JSON_VALUES = 250_000


async def read_body(scope: Mapping[str, Any], receive: Receive) -> BytesIO | None:
    """The whole body, or None if the client has gone. Reads no further once it is known to be too large."""
    limit, body = settings.DATA_UPLOAD_MAX_MEMORY_SIZE, BytesIO()
    declared = int(dict(scope["headers"]).get(b"content-length", 0))
    more = True
    while more and max(declared, body.tell()) <= limit:
        message = await receive()
        if message["type"] == "http.disconnect":
            return None
        body.write(message.get("body", b""))
        more = message.get("more_body", False)
    if max(declared, body.tell()) > limit:
        raise RequestTooLarge(limit)
    body.seek(0)
    return body


def refuse_too_many_values(body: bytes) -> None:
    """Call before parsing JSON: a body within the size limit can hold enough values to exhaust memory."""
    if len(body) > MAX_JSON_VALUES and _separators(body) > MAX_JSON_VALUES:
        raise Invalid("LIMIT_EXCEEDED", f"A request may hold at most {MAX_JSON_VALUES:,} JSON values.")


def _separators(body: bytes) -> int:
    """How many commas and opening brackets are outside strings: about one for each value."""
    if b"\0" not in body[:4]:  # In UTF-16 and UTF-32 the bytes do not show where a string ends.
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
        body = b"".join(body.split(b'"', 4 * MAX_JSON_VALUES + 4)[::2])  # A value has a key, at most.
    return sum(map(body.count, (b",", b"[", b"{")))
