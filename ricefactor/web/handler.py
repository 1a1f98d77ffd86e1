"""Serving Django's synchronous views from a pool of long-lived threads.

Django's own ASGI handler starts a thread and opens a database connection for each request, and
changes thread for each middleware. This one changes thread once.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any

from django.core.handlers.asgi import ASGIHandler
from django.http import FileResponse, HttpResponseBase, StreamingHttpResponse

from ricefactor.db import release_connection
from ricefactor.errors import RequestTooLarge
from ricefactor.web.admission import refusal_response
from ricefactor.web.bodies import Message, Receive, read_body

Send = Callable[[Message], Awaitable[None]]

#: A request with `?wait=` holds a thread, so there are many. They start only when needed.
_pool = ThreadPoolExecutor(max_workers=256, thread_name_prefix="http")


class PooledHandler(ASGIHandler):
    """The ASGI application for HTTP."""

    def __init__(self) -> None:
        self.load_middleware(is_async=False)

    async def __call__(self, scope: Any, receive: Receive, send: Any) -> None:
        try:
            body = await read_body(scope, receive)
        except RequestTooLarge as refusal:
            await self.send_response(refusal_response(refusal), send)
            return
        if body is None:
            return
        loop = asyncio.get_running_loop()
        response = await loop.run_in_executor(_pool, self._respond, scope, body)
        try:
            await self.send_response(response, send)
        finally:
            if response.streaming:
                await loop.run_in_executor(_pool, response.close)

    def _respond(self, scope: Any, body: BytesIO) -> HttpResponseBase:
        request, error = self.create_request(scope, body)
        try:
            response = self.get_response(request) if request else error
        finally:
            release_connection()
        assert response is not None
        if isinstance(response, FileResponse):
            response.block_size = self.chunk_size
        if not isinstance(response, StreamingHttpResponse):
            response.close()
        elif isinstance(chunks := response.streaming_content, Iterator):
            response.streaming_content = _off_the_loop(chunks)
        return response


async def _off_the_loop(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    loop = asyncio.get_running_loop()
    while (chunk := await loop.run_in_executor(_pool, next, chunks, None)) is not None:
        yield chunk
