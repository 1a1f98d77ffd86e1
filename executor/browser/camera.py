"""Takes screenshots of a Chromium tab over DevTools, which is quicker than Playwright's method."""

import asyncio
import base64
import contextlib
import re
from typing import Any

from playwright.async_api import CDPSession, Error

_REST_SECONDS = 0.25
_NOT_DRAWN_YET = re.compile("Unable to capture|Not attached to an active page")
_BACKGROUND = "Emulation.setDefaultBackgroundColorOverride"
_ALMOST_WHITE = {"r": 254, "g": 255, "b": 255}


class Camera:
    """Takes a tab's screenshots, and redraws the tab once it is idle.

    Chromium keeps two copies of a captured frame until it draws the next, which a still page never does. The
    redraw frees a fifth of the tab's memory.
    """

    def __init__(self, devtools: CDPSession) -> None:
        self._devtools = devtools
        self._timer: asyncio.TimerHandle | None = None
        self._redrawing: asyncio.Task[None] | None = None

    def wake(self) -> None:
        """Cancel a pending redraw, because the tab is in use again."""
        if self._timer:
            self._timer.cancel()

    async def capture(self, **request: Any) -> bytes:
        """The image that `Page.captureScreenshot` gives for `request`."""
        self.wake()
        if self._redrawing:
            await asyncio.shield(self._redrawing)
        while True:
            try:
                reply = await self._devtools.send("Page.captureScreenshot", request)
            except Error as error:
                if not _NOT_DRAWN_YET.search(str(error)):
                    raise
                await asyncio.sleep(0.01)  # A new document has not drawn its first frame yet.
            else:
                self._rest()
                return base64.b64decode(reply["data"])

    def _rest(self) -> None:
        self.wake()  # Parallel steps can picture one tab at once.
        self._timer = asyncio.get_running_loop().call_later(_REST_SECONDS, self._start_redraw)

    def _start_redraw(self) -> None:
        self._redrawing = asyncio.create_task(self._redraw())

    async def _redraw(self) -> None:
        """Force a redraw by changing the colour behind the page and back, which the page cannot notice."""
        with contextlib.suppress(Exception):  # The tab, or the whole browser, may be gone by now.
            await self._devtools.send(_BACKGROUND, {"color": _ALMOST_WHITE})
            await self._devtools.send(_BACKGROUND)
