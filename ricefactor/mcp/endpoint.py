"""The ASGI application at /mcp. It passes by Django's middleware, so it does its own checks.

Nothing is kept between requests, so any web process can answer any of them.
"""

import asyncio
from importlib import import_module
from typing import Any
from urllib.parse import parse_qs

from django.conf import settings
from starlette.responses import JSONResponse

from ricefactor.accounts.tokens import user_for_token
from ricefactor.errors import Forbidden, Refusal
from ricefactor.mcp.caller import Caller
from ricefactor.mcp.database import using_database
from ricefactor.web.throttle import spend

PATHS = ("/mcp", "/mcp/")
_STATUSES = {"UNAUTHENTICATED": 401, "LIMIT_EXCEEDED": 413, "DATABASE_UNAVAILABLE": 503}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


async def mcp_endpoint(scope: dict[str, Any], receive: Any, send: Any) -> None:
    """Answer one request of MCP's streamable HTTP transport."""
    try:
        caller = await asyncio.to_thread(_admit, scope)
    except Refusal as refusal:
        status = _STATUSES.get(refusal.code, refusal.status)
        await JSONResponse(refusal.to_dict(), status, _HEADERS.get(status))(scope, receive, send)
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
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    origin = headers.get("origin")
    if origin and origin not in settings.CSRF_TRUSTED_ORIGINS and _host_of(origin) != headers.get("host"):
        raise Forbidden("Pages of other sites cannot use this endpoint.")
    caller = _authenticate(
        headers.get("authorization", ""), parse_qs(scope["query_string"].decode("latin-1"))
    )
    if int(headers.get("content-length", 0)) > (limit := settings.DATA_UPLOAD_MAX_MEMORY_SIZE):
        raise Refusal("LIMIT_EXCEEDED", f"A request may hold at most {limit:,} bytes.")
    # The SDK takes over a second to import: do that at first use, and off the event loop.
    import_module("ricefactor.mcp.server")
    return caller


def _host_of(origin: str) -> str:
    return origin.partition("://")[2]


def _authenticate(authorization: str, query: dict[str, list[str]]) -> Caller:
    scheme, _, secret = authorization.partition(" ")
    with using_database():
        user = user_for_token(secret.strip()) if scheme.lower() == "bearer" else None
    if user is None or user.token is None:
        raise Refusal("UNAUTHENTICATED", "Send a valid token as `Authorization: Bearer TOKEN`.")
    spend(f"token:{user.token.pk}")
    return Caller(user, query.get("repo", [""])[0])
