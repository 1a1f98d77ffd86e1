"""Which application answers which connection."""

from typing import Any

from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.handlers.asgi import ASGIHandler
from django.core.signals import request_finished
from django.db import connection
from django.dispatch import receiver
from django.urls import re_path

from ricefactor.mcp.endpoint import PATHS, mcp_endpoint
from ricefactor.runs.sockets import RunFeed
from ricefactor.server.changes import ChangeFeed
from ricefactor.sessions.sockets import SessionFeed
from ricefactor.web.bodies import Application, Receive, Send, bounded

#: Each WebSocket route, as a regular expression.
SOCKETS: dict[str, Any] = {
    r"^ws/runs/(?P<run_id>[^/]+)/?$": RunFeed.as_asgi(),
    r"^ws/sessions/(?P<session_id>[^/]+)/?$": SessionFeed.as_asgi(),
    r"^ws/live/?$": ChangeFeed.as_asgi(),
}
_django: Application = ASGIHandler()


@receiver(request_finished)
def _close_connection(**_: Any) -> None:
    """Close the request's database connection. Each request has a thread of its own, which now ends.

    The settings keep SQLite connections open, for the sake of the worker's long-lived threads.
    """
    if not connection.in_atomic_block:
        connection.close()


@bounded
async def _http(scope: dict[str, Any], receive: Receive, send: Send) -> None:
    await (mcp_endpoint if scope["path"] in PATHS else _django)(scope, receive, send)


async def _no_such_socket(scope: dict[str, Any], receive: Receive, send: Send) -> None:
    await send({"type": "websocket.close"})


_routes: list[Any] = [re_path(route, app) for route, app in {**SOCKETS, "": _no_such_socket}.items()]
application = ProtocolTypeRouter({"http": _http, "websocket": URLRouter(_routes)})
