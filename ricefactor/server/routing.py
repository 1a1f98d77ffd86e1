"""Which application answers which connection."""

from typing import Any

from channels.routing import ProtocolTypeRouter, URLRouter
from django.urls import re_path

from ricefactor.mcp.endpoint import PATHS, mcp_endpoint
from ricefactor.runs.sockets import RunFeed
from ricefactor.server.changes import ChangeFeed
from ricefactor.sessions.sockets import SessionFeed
from ricefactor.web.bodies import Application, Receive, Send, bounded
from ricefactor.web.handler import PooledHandler

#: Each WebSocket route, as a regular expression.
SOCKETS: dict[str, Any] = {
    r"^ws/runs/(?P<run_id>[^/]+)/?$": RunFeed.as_asgi(),
    r"^ws/sessions/(?P<session_id>[^/]+)/?$": SessionFeed.as_asgi(),
    r"^ws/live/?$": ChangeFeed.as_asgi(),
}
_django: Application = PooledHandler()


@bounded
async def _http(scope: dict[str, Any], receive: Receive, send: Send) -> None:
    await (mcp_endpoint if scope["path"] in PATHS else _django)(scope, receive, send)


async def _no_such_socket(scope: dict[str, Any], receive: Receive, send: Send) -> None:
    await send({"type": "websocket.close"})


_routes: list[Any] = [re_path(route, app) for route, app in {**SOCKETS, "": _no_such_socket}.items()]
application = ProtocolTypeRouter({"http": _http, "websocket": URLRouter(_routes)})
