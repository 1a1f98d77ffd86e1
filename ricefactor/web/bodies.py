"""Reading a request's body within the limits: the same for pages, the API and /mcp."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from tempfile import SpooledTemporaryFile
from typing import Any
from urllib.parse import unquote

from django.conf import settings
from django.core import signing
from starlette.responses import JSONResponse

from ricefactor.lib.errors import Invalid, RequestTooLarge

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Any, Any, Any], Awaitable[None]]

#: Requests with more than this take turns, since parsing one takes many times its size in memory.
LARGE_BYTES = 1024 * 1024

#: Room for the largest artifact. Once parsed, a value takes some 25 times its least size in the body.
MAX_JSON_VALUES = 250_000

_ALLOWANCE = "rice-factor-allowance"
_ALLOWANCE_SECONDS = 24 * 3600


def allow_body(path: str, size: int) -> dict[str, str]:
    """Return a header that lets a request to this path have a body of `size` bytes, for a view that streams.

    A body is spooled to disk before its sender is known, so a large one needs this proof in advance.
    """
    return {_ALLOWANCE: signing.dumps([unquote(path), size], salt=_ALLOWANCE)}


def _allowed_bytes(scope: Any) -> int:
    """Return the size that the request's allowance names, or 0 if it has no valid one."""
    if signed := dict(scope["headers"]).get(_ALLOWANCE.encode()):
        with suppress(signing.BadSignature):
            path, size = signing.loads(signed.decode("latin-1"), salt=_ALLOWANCE, max_age=_ALLOWANCE_SECONDS)
            return int(size) if path == scope["path"] else 0
    return 0


def bounded(application: Application) -> Application:
    """Refuse a body that is over the limit, reading no further, and have large ones take turns."""
    large = asyncio.Lock()

    async def guarded(scope: Any, receive: Receive, send: Send) -> None:
        allowed, size = _allowed_bytes(scope), 0
        limit = allowed or settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        turn = AsyncExitStack()

        async def counting() -> Message:
            nonlocal size
            if int(dict(scope["headers"]).get(b"content-length", 0)) > limit:
                raise RequestTooLarge(limit)
            message = await receive()
            size += len(message.get("body", b""))
            if size > limit:
                raise RequestTooLarge(limit)
            # Only now, with the rest spooled to disk, so that a slow sender holds nobody up.
            is_complete = message["type"] == "http.request" and not message.get("more_body")
            if size > LARGE_BYTES and is_complete and not allowed:
                await turn.enter_async_context(large)
            return message

        async def answering(message: Message) -> None:
            await turn.aclose()
            await send(message)

        try:
            async with turn:
                await application(scope, counting, answering)
        except RequestTooLarge as refusal:
            await JSONResponse(refusal.to_dict(), refusal.status)(scope, receive, send)  # type: ignore[arg-type]

    return guarded


async def read_body(receive: Receive) -> bytes | None:
    """The whole body, or None if the client has gone."""
    with SpooledTemporaryFile(LARGE_BYTES) as body:
        while (message := await receive())["type"] != "http.disconnect":
            body.write(message.get("body", b""))
            if not message.get("more_body"):
                body.seek(0)
                return body.read()
    return None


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
