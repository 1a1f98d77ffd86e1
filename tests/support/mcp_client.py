"""The official MCP client, made synchronous for tests."""

import json
import os
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.installation import BIN


class Agent:
    """A connected client. Calling it calls a tool that must succeed, and gives the reply's JSON."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def __call__(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert not result.is_error, result.content[0].text
        return json.loads(result.content[0].text)

    def failing(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error, result.content[0].text
        return json.loads(result.content[0].text)

    def result(self, tool, /, **arguments):
        return self.begin(tool, **arguments).result()

    def begin(self, tool, /, **arguments):
        """Start a call, and return its future."""
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments)

    def tools(self):
        return self.portal.call(self.client.list_tools).tools


@contextmanager
def _connected(connecting):
    with start_blocking_portal() as portal:
        session = portal.wrap_async_context_manager(connecting)
        try:
            yield Agent(portal, session.__enter__())
        finally:
            session.__exit__(None, None, None)  # Told of a failed assertion, it would wrap it in groups.


def over_http(url, token, *, app=None, mode="auto"):
    """Connect to `url`; with `app`, to that ASGI application in this process."""

    @asynccontextmanager
    async def connect():
        async with (
            httpx2.AsyncClient(
                transport=httpx2.ASGITransport(app) if app else None,
                headers={"Authorization": f"Bearer {token}"},
                timeout=90,
                trust_env=False,
            ) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            yield client

    return _connected(connect())


def over_stdio(*options, env=os.environ, cwd=None, mode="auto"):
    """Start `rice-factor mcp` and connect to it."""
    command = StdioServerParameters(
        command=str(BIN / "rice-factor"), args=["mcp", *map(str, options)], env=dict(env), cwd=cwd
    )
    return _connected(Client(command, mode=mode))
