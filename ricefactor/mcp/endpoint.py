"""The ASGI application at /mcp. It bypasses Django's middleware, so it authenticates requests itself.

Nothing is kept between requests, so any web process can answer any of them.
"""

import asyncio
from importlib import import_module
from typing import Any
from urllib.parse import parse_qs

from django.conf import settings
from starlette.responses import JSONResponse

from ricefactor.lib.errors import Forbidden, Refusal
from ricefactor.mcp.caller import Caller
from ricefactor.mcp.database import using_database
from ricefactor.web.admission import admit, headers_of, is_from_another_site, token_holder
from ricefactor.web.bodies import Message, Receive, read_body, refuse_too_many_values

PATHS = ("/mcp", "/mcp/")


async def mcp_endpoint(scope: dict[str, Any], receive: Any, send: Any) -> None:
    """Answer one request of MCP's streamable HTTP transport."""
    try:
        await asyncio.to_thread(_admit, scope)
        if (body := await read_body(receive)) is None:
            return
        await asyncio.to_thread(refuse_too_many_values, body)
    except Refusal as refusal:
        await JSONResponse(refusal.to_dict(), refusal.status, refusal.headers)(scope, receive, send)
        return
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from ricefactor.mcp.server import tool_server

    manager = StreamableHTTPSessionManager(
        tool_server(lambda: _identify(scope)),
        stateless=True,
        json_response=True,
        max_request_body_size=settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
    )
    async with manager.run():  # One manager for each request, so it serves only this caller.
        await manager.handle_request(scope, _replaying(body, receive), send)


def _replaying(body: bytes, receive: Receive) -> Any:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_again() -> Message:
        return unread.pop() if unread else await receive()

    return receive_again


def _admit(scope: dict[str, Any]) -> None:
    headers = headers_of(scope)
    if is_from_another_site(headers):
        raise Forbidden("Pages of other sites cannot use this endpoint.")
    with using_database():
        admit(headers)
    # The SDK takes over a second to import: do that at first use, and off the event loop.
    import_module("ricefactor.mcp.server")


def _identify(scope: dict[str, Any]) -> Caller:
    user = token_holder(headers_of(scope))
    return Caller(user, parse_qs(scope["query_string"].decode("latin-1")).get("repo", [""])[0])
