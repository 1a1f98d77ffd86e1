"""`rice-factor mcp --url`: a relay between standard input and output and a server's /mcp.

Imports no Django and opens no database. Each call is one request, so the server may restart between two.
"""

import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from mcp.types.version import LATEST_MODERN_VERSION

from ricefactor.lib.errors import Invalid, Refusal
from ricefactor.mcp.protocol import build_server, serve_stdio
from ricefactor.mcp.replies import Reply

T = TypeVar("T")
_TIMEOUT = httpx2.Timeout(120, connect=10)


async def serve_remote(url: str, token: str, repository: str) -> None:
    """Relay until the client leaves. Refuses at once if the server cannot be reached or rejects the token."""
    endpoint = _endpoint(url, repository)
    if not re.fullmatch(r"[!-~]+", token):
        raise Invalid("INVALID_REQUEST", "The token has a space or another character that no token has.")
    async with httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {token}"},
        timeout=_TIMEOUT,
        event_hooks={"response": [_raise_refusal]},
    ) as http:

        async def list_tools() -> list[types.Tool]:
            try:
                return (await _ask(http, endpoint, lambda client: client.list_tools())).tools
            except Refusal as refusal:
                raise MCPError(types.INTERNAL_ERROR, refusal.message) from None

        async def call_tool(name: str, arguments: dict[str, Any]) -> types.CallToolResult:
            try:
                return await _ask(http, endpoint, lambda client: client.call_tool(name, arguments))
            except Refusal as refusal:
                return Reply.refusing(refusal).to_result()

        try:
            await _ask(http, endpoint, lambda client: client.list_tools())
        except MCPError as error:
            raise Refusal("SERVER_UNREACHABLE", f"{endpoint} is not Rice Factor's /mcp: {error}") from None
        await serve_stdio(build_server(list_tools, call_tool))


def _endpoint(url: str, repository: str) -> str:
    """Return the URL of /mcp, given either that URL or the dashboard's."""
    try:
        address = httpx2.URL(url)
    except httpx2.InvalidURL:
        address = httpx2.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise Invalid(
            "INVALID_REQUEST", "--url: give the server's address, such as https://gate.example.com."
        )
    address = address.copy_with(path=address.path.rstrip("/").removesuffix("/mcp") + "/mcp")
    return str(address.copy_set_param("repo", repository) if repository else address)


async def _ask(http: httpx2.AsyncClient, endpoint: str, question: Callable[[Client], Awaitable[T]]) -> T:
    transport = streamable_http_client(endpoint, http_client=http)
    try:
        async with Client(transport, mode=LATEST_MODERN_VERSION, validate_tool_results=False) as client:
            return await question(client)
    except Exception as raised:
        cause = raised
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, httpx2.RequestError):
            message = (
                f"{endpoint} did not answer ({str(cause) or type(cause).__name__}). Is the server running?"
            )
            raise Refusal("SERVER_UNREACHABLE", message) from None
        raise cause from None


async def _raise_refusal(response: httpx2.Response) -> None:
    """Raise the server's own message for a bad token or a limit. The SDK would report only the status."""
    if response.status_code not in (401, 403, 413, 429, 503):
        return
    await response.aread()
    try:
        refusal = Refusal(**response.json()["error"])
    except (ValueError, LookupError, TypeError):
        refusal = Refusal("SERVER_UNREACHABLE", f"{response.url} answered with {response.status_code}.")
    raise refusal
