"""Django's ASGI handler, with its views on long-lived threads.

Unchanged, it opens the database anew for each request. That makes an agent's browser step a tenth slower.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.core.signals import request_finished
from django.db import connection
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponseBase

from ricefactor.lib.db import release_connection

#: A request with `?wait=` holds a thread, so there are many. They start only when needed.
_threads = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="http")


class PooledHandler(ASGIHandler):
    """The ASGI application for pages and the API."""

    def __init__(self) -> None:
        self.load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await sync_to_async(self._respond, thread_sensitive=False, executor=_threads)(request)

    def _respond(self, request: HttpRequest) -> HttpResponseBase:
        try:
            return self.get_response(request)
        finally:
            release_connection()


@receiver(request_finished)
def _close_connection(**_: Any) -> None:
    """A streamed reply is read on a thread that ends with its request, so its connection has no later use."""
    if not connection.in_atomic_block:
        connection.close()
