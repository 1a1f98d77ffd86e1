"""The ASGI application at /mcp. It passes by Django's middleware, so it does its own checks.

Nothing is kept between requests, so any web process can answer any of them.
"""

import asyncio
from importlib import import_module
from typing import Any
from urllib.parse import parse_qs

from django.conf import settings
from starlette.responses import JSONResponse

from ricefactor.errors import Forbidden, Refusal, RequestTooLarge
from ricefactor.mcp.caller import Caller
from ricefactor.mcp.database import using_database
from ricefactor.web.admission import admit, headers_of, is_from_another_site

PATHS = ("/mcp", "/mcp/")


async def mcp_endpoint(scope: dict[str, Any], receive: Any, send: Any) -> None:
    """Answer one request of MCP's streamable HTTP transport."""
    try:
        caller = await asyncio.to_thread(_admit, scope)
    except Refusal as refusal:
        await JSONResponse(refusal.to_dict(), refusal.status, refusal.headers)(scope, receive, send)
        return
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from ricefactor.mcp.server import tool_server

    manager = StreamableHTTPSessionManager(
        tool_server(lambda: caller),
        stateless=True,
        json_response=True,
        max_request_body_size=settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
    )
    async with manager.run():  # Its lifespan is this request, which binds it to this caller.
        await manager.handle_request(scope, receive, send)


def _admit(scope: dict[str, Any]) -> Caller:
    headers = headers_of(scope)
    if is_from_another_site(headers):
        raise Forbidden("Pages of other sites cannot use this endpoint.")
    with using_database():
        user = admit(headers)
    if int(headers.get("content-length", 0)) > (limit := settings.DATA_UPLOAD_MAX_MEMORY_SIZE):
        raise RequestTooLarge(limit)
    # The SDK takes over a second to import: do that at first use, and off the event loop.
    import_module("ricefactor.mcp.server")
    return Caller(user, parse_qs(scope["query_string"].decode("latin-1")).get("repo", [""])[0])
