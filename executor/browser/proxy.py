"""The HTTP proxy that all of a session's traffic passes through.

Playwright's request routing misses redirects and some WebSockets. A proxy sees every connection.
"""

import asyncio
import contextlib
import re
import socket
import time
from collections import deque
from collections.abc import Callable, Coroutine, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from executor.browser.hosts import HostPattern, HostPolicy, endpoint

VERDICT_HEADER = "x-ricefactor-filter"
"""On the proxy's own replies: `blocked`, `unreachable`, or `local-file` for a redirect to one."""

VIA = "1.1 ricefactor-session"
"""Added to plain HTTP requests, so that a dashboard can refuse them under any name."""

_HEAD_LIMIT = 256 * 1024
_CONNECT_SECONDS = 10
# A browser queues its requests once it has this many connections to one host, or to its proxy.
_PER_HOST, _PER_PROXY = 6, 32
_LOCAL_FILE = re.compile(rb"\nlocation:[ \t]*(file:[^\r]*)", re.IGNORECASE)
_HOP_HEADERS = (b"connection:", b"proxy-connection:", b"keep-alive:", b"proxy-authorization:")

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Copier = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Coroutine[Any, Any, None]]


class _Blocked(Exception):
    pass


class HostFilter:
    """Forwards what `policy` allows, and tells `on_blocked` of the rest: a URL, or a tunnel's host:port."""

    def __init__(
        self,
        policy: HostPolicy,
        on_blocked: Callable[[str], None] = lambda target: None,
        sockets: Mapping[str, str] | None = None,
    ) -> None:
        self._policy = policy
        self._on_blocked = on_blocked
        self._sockets = {HostPattern.parse(host): path for host, path in (sockets or {}).items()}
        self._server: asyncio.Server | None = None
        self._connections: set[asyncio.Task[None]] = set()
        self._requests: dict[asyncio.Task[Any], tuple[str, str]] = {}
        self._served: deque[tuple[str, float]] = deque(maxlen=100)

    async def start(self) -> str:
        """Listen on a free loopback port and return the proxy's URL."""
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, limit=_HEAD_LIMIT)
        return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def start_at(self, path: Path) -> None:
        """Listen on a Unix socket instead."""
        self._server = await asyncio.start_unix_server(self._accept, path, limit=_HEAD_LIMIT)

    async def close(self) -> None:
        """Stop listening and cut every open connection."""
        if self._server:
            self._server.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def make_room(self, url: str, since: float) -> bool:
        """Cancel the plain GETs that hold up `url`, unless the browser has requested it after `since`."""
        served = any(target == url and ended >= since for target, ended in self._served)
        if served or any(target == url for _, target in self._requests.values()):
            return False
        rivals = [task for task, (_, target) in self._requests.items() if endpoint(target) == endpoint(url)]
        if len(rivals) < _PER_HOST:
            rivals = list(self._requests) if len(self._connections) >= _PER_PROXY else []
        harmless = [task for task in rivals if self._requests[task][0] == "GET"]
        for task in harmless:
            task.cancel()
        return bool(harmless)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._serve((reader, writer)))
        self._connections.add(connection)
        connection.add_done_callback(self._forget)

    def _forget(self, connection: asyncio.Task[None]) -> None:
        self._connections.discard(connection)
        if request := self._requests.pop(connection, None):
            self._served.append((request[1], time.monotonic()))

    async def _serve(self, client: Streams) -> None:
        broken = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)
        with contextlib.closing(client[1]), contextlib.suppress(*broken):
            head = await client[0].readuntil(b"\r\n\r\n")
            method, target, _ = head.partition(b"\r\n")[0].decode("latin-1").split(" ")
            where = endpoint(f"https://{target}" if method == "CONNECT" else target)
            if where is None:
                return
            if method != "CONNECT" and (connection := asyncio.current_task()):
                self._requests[connection] = (method, target)
            try:
                upstream = await asyncio.wait_for(self._connect(*where), _CONNECT_SECONDS)
            except _Blocked:
                self._on_blocked(target)
                _refuse(client[1], "403 Forbidden", "blocked", "This session may not reach this host.")
            except OSError as error:
                reason = f"This host could not be reached ({type(error).__name__})."
                _refuse(client[1], "502 Bad Gateway", "unreachable", reason)
            else:
                with contextlib.closing(upstream[1]):
                    if method == "CONNECT":
                        client[1].write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                    else:
                        upstream[1].write(_request_head(method, target, head, via=not self._socket(*where)))
                    await _relay(client, upstream, _copy if method == "CONNECT" else self._copy_response)

    async def _copy_response(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        while True:
            lines = []
            while line := (await source.readline()).rstrip(b"\r\n"):
                lines.append(line)
            if not lines:
                return
            status, head = lines[0].partition(b" ")[2], b"\r\n".join(lines)
            # Browsers refuse this too, but do not say where it led.
            if status.startswith(b"3") and (file := _LOCAL_FILE.search(head)):
                self._on_blocked(file[1].decode(errors="replace"))
                _refuse(sink, "403 Forbidden", "local-file", "This session may not open local files.")
                return
            sink.write(_single_use(lines[0], head, []))
            if not status.startswith(b"1"):  # 1xx comes before the real answer
                break
        await _copy(source, sink)

    def _socket(self, name: str, port: int) -> str | None:
        return next((path for host, path in self._sockets.items() if host.matches(name, port)), None)

    async def _connect(self, name: str, port: int) -> Streams:
        if not self._policy.allows(name, port):
            raise _Blocked
        if path := self._socket(name, port):
            return await asyncio.open_unix_connection(path, limit=_HEAD_LIMIT)
        lookup = "localhost" if name.endswith(".localhost") else name
        found = await asyncio.get_running_loop().getaddrinfo(lookup, port, type=socket.SOCK_STREAM)
        addresses = [str(entry[4][0]) for entry in found]
        if not all(self._policy.allows_address(name, address, port) for address in addresses):
            raise _Blocked
        # Connect to the very addresses that were judged: a second look-up could give others.
        for address in addresses[:-1]:
            with contextlib.suppress(OSError):
                return await asyncio.wait_for(asyncio.open_connection(address, port, limit=_HEAD_LIMIT), 3)
        return await asyncio.open_connection(addresses[-1], port, limit=_HEAD_LIMIT)


def _refuse(client: asyncio.StreamWriter, status: str, verdict: str, text: str) -> None:
    client.write(
        f"HTTP/1.1 {status}\r\n{VERDICT_HEADER}: {verdict}\r\nContent-Type: text/plain\r\n"
        f"Content-Length: {len(text)}\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n{text}".encode()
    )


def _request_head(method: str, url: str, head: bytes, *, via: bool) -> bytes:
    parts = urlsplit(url)
    path = url[len(f"{parts.scheme}://{parts.netloc}") :] or "/"
    start = f"{method} {path} HTTP/1.1".encode("latin-1")
    return _single_use(start, head, [f"Via: {VIA}".encode()] if via else [])


def _single_use(start: bytes, head: bytes, extra: list[bytes]) -> bytes:
    """Rewrite a head so that its connection carries one request: the next may be for another host."""
    kept = [line for line in head.split(b"\r\n")[1:] if line and not line.lower().startswith(_HOP_HEADERS)]
    return b"\r\n".join([start, *kept, *extra, b"Connection: close", b"", b""])


async def _relay(client: Streams, upstream: Streams, answer: Copier) -> None:
    directions = [
        asyncio.create_task(_copy(client[0], upstream[1])),
        asyncio.create_task(answer(upstream[0], client[1])),
    ]
    try:
        await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for direction in directions:
            direction.cancel()
        await asyncio.gather(*directions, return_exceptions=True)


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while data := await source.read(65536):
        sink.write(data)
        # A peer that stops reading may still be answering, as when it turns down an upload.
        with contextlib.suppress(ConnectionError):
            await sink.drain()
