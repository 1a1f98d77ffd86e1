"""A session's tabs, and what each one is in the middle of."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import Any

from playwright.async_api import BrowserContext, CDPSession, Error, Frame, Page, Request, ViewportSize

from executor.browser.camera import Camera
from executor.browser.config import Viewport
from executor.browser.errors import BrowserError, Code

MAX_TABS = 20
_STOP = 'window[Symbol.for("ricefactor.stop")]?.()'  # From js/prepare.js.
_POPUP_SECONDS = 3
_INTENT_SECONDS = 2


class Tab:
    """A page, its navigations, and in Chromium a DevTools session for what Playwright does slowly."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.devtools: CDPSession | None = None
        self.camera: Camera | None = None
        self.main_frame_id = ""
        self.crashed = False
        self.navigations = 0
        self.settled_at = -1
        """The value of `navigations` when the page was last known to be usable."""
        self.stalled_document: float | None = None
        """The id of a document whose resources are no longer waited for."""
        self.restless = False
        """Whether the page was still navigating by itself when it was last read."""
        self.departures: deque[Request] = deque(maxlen=50)
        """The first request of each recent navigation."""
        self.arrivals: deque[str] = deque(maxlen=50)
        """The addresses that it has recently shown."""
        self.arrived = asyncio.Event()
        """Clear while the tab waits for the answer to a navigation."""
        self.arrived.set()
        self._request: Request | None = None
        page.on("request", self._on_request)
        page.on("requestfailed", self._end_request)
        page.on("requestfinished", self._on_finished)
        page.on("framenavigated", self._on_navigated)
        page.on("close", lambda _: self.arrived.set())
        page.on("crash", self._on_crash)

    @property
    def busy(self) -> bool:
        """Whether a navigation has begun since the page was last usable."""
        return self.settled_at != self.navigations or not self.arrived.is_set()

    @property
    def gone(self) -> bool:
        """Whether the page was closed or has crashed."""
        return self.crashed or self.page.is_closed()

    @property
    def requested_url(self) -> str | None:
        """Where the latest navigation led, after redirects, even if it failed."""
        return self._request.url if self._request else None

    @property
    def status(self) -> int:
        """The HTTP status of the latest navigation, or 0."""
        response = self._request.existing_response if self._request else None
        return response.status if response else 0

    async def interrupt(self) -> None:
        """Stop a navigation that gets no answer, or a script that never ends."""
        navigating = not self.arrived.is_set()
        self.arrived.set()
        with contextlib.suppress(Error, TimeoutError):
            async with asyncio.timeout(1):
                if self.devtools and not navigating:
                    await self.devtools.send("Runtime.terminateExecution")
                else:
                    await self.stop_loading()

    async def stop_loading(self) -> None:
        """Give up on whatever the tab is loading, as a browser's Stop button does."""
        with contextlib.suppress(Error):
            await (self.devtools.send("Page.stopLoading") if self.devtools else self.page.evaluate(_STOP))

    @contextlib.asynccontextmanager
    async def scripts_off(self) -> AsyncIterator[None]:
        """Keep the page, and those that replace it, from running scripts. Only Chromium can."""
        try:
            await self._switch_scripts(off=True)
            yield
        finally:
            await self._switch_scripts(off=False)

    async def _switch_scripts(self, *, off: bool) -> None:
        with contextlib.suppress(Error, TimeoutError):
            async with asyncio.timeout(1):  # It takes effect even if the answer is lost in a navigation.
                if self.devtools:
                    await self.devtools.send("Emulation.setScriptExecutionDisabled", {"value": off})

    def on_navigation_requested(self, event: dict[str, Any]) -> None:
        """Note that the page means to leave. Chromium says so before any request is made."""
        if event["frameId"] == self.main_frame_id and event["disposition"] == "currentTab":
            self.arrived.clear()
            # No request follows for a mailto: link, or if the page thinks better of it.
            asyncio.get_running_loop().call_later(_INTENT_SECONDS, self._end_intent, self._request)

    def _end_intent(self, earlier_request: Request | None) -> None:
        if self._request is earlier_request:
            self.arrived.set()

    def _on_request(self, request: Request) -> None:
        with contextlib.suppress(Error):  # Some requests have no frame.
            if request.is_navigation_request() and request.frame is self.page.main_frame:
                self._request = request
                if not request.redirected_from:
                    self.departures.append(request)
                self.arrived.clear()

    def _end_request(self, request: Request) -> None:
        if request is self._request:
            self.arrived.set()

    def _on_finished(self, request: Request) -> None:
        # An answer without content, or a download, ends a navigation that never shows a document.
        if request is self._request and not self.arrived.is_set():
            asyncio.get_running_loop().call_later(1, self._end_request, request)

    def _on_navigated(self, frame: Frame) -> None:
        if frame is self.page.main_frame:
            self.navigations += 1
            self.arrivals.append(frame.url)
            self.arrived.set()

    def _on_crash(self, _: Page) -> None:
        self.crashed = True
        self.arrived.set()


class Tabs:
    """The open tabs in order. A tab that a page opens is reported, and does not become the active one."""

    def __init__(
        self,
        context: BrowserContext,
        viewport: Viewport,
        warn: Callable[[str], None],
        *,
        chromium: bool,
        phone: bool = False,
    ) -> None:
        self._context = context
        self._viewport = viewport
        self._warn = warn
        self._chromium, self._phone = chromium, phone
        self._all: list[Tab] = []
        self._announced = 0
        self._popup_arrived = asyncio.Event()
        self.active: Tab | None = None
        context.on("page", self._on_page)

    async def get(self, index: int | None = None) -> Tab:
        """Return the tab at `index`, or the active one, which is opened if none is left."""
        if index is None:
            self.active = self.active or await self.open()
            return await self._attached(self.active)
        if not -len(self._all) <= index < len(self._all):
            raise BrowserError(Code.TAB_NOT_FOUND, f"There is no tab {index}; {len(self._all)} are open")
        return await self._attached(self._all[index])

    async def open(self) -> Tab:
        """Open a blank tab."""
        if len(self._all) >= MAX_TABS:
            raise BrowserError(
                Code.INVALID_COMMAND, f"A session has at most {MAX_TABS} tabs; close one first"
            )
        page = await self._context.new_page()
        return await self._attached(next(tab for tab in self._all if tab.page is page))

    async def await_popups(self, *, after_input: bool) -> None:
        """Wait for the tabs that pages have asked for, so that the same reply lists them."""
        if after_input and not self._chromium:
            await asyncio.sleep(0.3)  # Only Chromium announces a tab before it exists.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_POPUP_SECONDS):
                while self._announced > 0:
                    self._popup_arrived.clear()
                    await self._popup_arrived.wait()
        if self._announced:
            self._warn("The page asked for a new tab, which will be listed once its site has answered")
        self._announced = 0

    def listing(self) -> list[dict[str, Any]]:
        """Describe the tabs for a reply."""
        return [{"url": tab.page.url, "active": tab is self.active} for tab in self._all]

    async def resize(self, viewport: Viewport) -> None:
        """Give every tab this size, also those that open later."""
        self._viewport = viewport
        for tab in list(self._all):
            await self._attached(tab)

    async def _set_metrics(self, tab: Tab) -> None:
        """A full-page capture restores our DevTools metrics afterwards, so they must be the page's."""
        if tab.devtools:
            metrics = {**self._viewport.to_json(), "deviceScaleFactor": 1, "mobile": self._phone}
            await tab.devtools.send("Emulation.setDeviceMetricsOverride", metrics)

    async def _attached(self, tab: Tab) -> Tab:
        size = ViewportSize(width=self._viewport.width, height=self._viewport.height)
        if tab.page.viewport_size != size and not tab.crashed:
            await tab.page.set_viewport_size(size)
            await self._set_metrics(tab)
        if self._chromium and not tab.devtools and not tab.crashed:
            tab.devtools = await self._context.new_cdp_session(tab.page)
            tab.camera = Camera(tab.devtools)
            tab.devtools.on("Page.windowOpen", self._on_announced)
            tab.devtools.on("Page.frameRequestedNavigation", tab.on_navigation_requested)
            await self._set_metrics(tab)
            tab.main_frame_id = (await tab.devtools.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
            await tab.devtools.send("Page.enable")
        return tab

    def _on_announced(self, _: object) -> None:
        self._announced += 1

    def _on_page(self, page: Page) -> Any:
        self._announced = max(0, self._announced - 1)
        self._popup_arrived.set()
        if len(self._all) >= MAX_TABS:
            self._warn(f"A pop-up was closed, since {MAX_TABS} tabs are open")
            return _close_quietly(page)
        tab = Tab(page)
        self._all.append(tab)
        page.on("close", lambda _: self._forget(tab))
        return None

    def _forget(self, tab: Tab) -> None:
        position = self._all.index(tab)
        self._all.remove(tab)
        if self.active is tab:
            self.active = self._all[max(0, position - 1)] if self._all else None


async def _close_quietly(page: Page) -> None:
    with contextlib.suppress(Error):
        await page.close()
