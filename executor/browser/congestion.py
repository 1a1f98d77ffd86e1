"""Lets a navigation through when requests that never finish have taken all of the browser's connections."""

import asyncio
import contextlib
import time
from urllib.parse import urldefrag

from playwright.async_api import BrowserContext, Error, Request

from executor.browser.events import PageEvents
from executor.browser.proxy import HostFilter

_POLL_SECONDS = 0.25


class Congestion:
    """Drops unfinished requests at the proxy if a navigation has not reached it in `timeout` seconds."""

    def __init__(self, host_filter: HostFilter, events: PageEvents, timeout: float) -> None:
        self._filter = host_filter
        self._events = events
        self._timeout = max(timeout, _POLL_SECONDS)

    def watch(self, context: BrowserContext) -> None:
        """Look after the navigations of every tab in `context`."""
        context.on("request", self._on_request)

    def _on_request(self, request: Request) -> None:
        if request.is_navigation_request() and request.url.startswith("http:") and not _in_iframe(request):
            asyncio.get_running_loop().call_later(self._timeout, self._check, request, time.monotonic())

    def _check(self, request: Request, since: float) -> None:
        if request.existing_response or request.failure:
            return
        if self._filter.make_room(urldefrag(request.url).url, since):
            self._events.warn(f"Requests that had not finished were dropped, to make room for {request.url}")
            # Others that were queued may get the free connections first.
            asyncio.get_running_loop().call_later(_POLL_SECONDS, self._check, request, since)


def _in_iframe(request: Request) -> bool:
    with contextlib.suppress(Error):  # A pop-up's first request has no frame yet.
        return request.frame.parent_frame is not None
    return False
