"""Makes a session's pages look the same on every run, by pausing their clock."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from datetime import datetime, timedelta

from playwright.async_api import BrowserContext, Error, Request

from executor.browser.errors import headline
from executor.browser.scripts import script

#: Streams stay open by design.
_ENDLESS = ("eventsource", "websocket", "media")
_QUIET_SECONDS = 0.04
_NUDGE_AFTER_SECONDS = 1.5


class Steadiness:
    """Playwright's paused clock holds dates, timers and animation frames. Random numbers are seeded."""

    def __init__(self, context: BrowserContext, timeout: float, on_error: Callable[[str], None]) -> None:
        self._context = context
        self._timeout = timeout
        self._on_error = on_error
        #: For each request without an end, whether it is still worth waiting for.
        self._loading: dict[Request, bool] = {}

    async def start(self, moment: datetime) -> None:
        """Stop the clock at `moment`, before any page is open."""
        self._context.on("request", self._on_request)
        self._context.on("requestfinished", self._on_end)
        self._context.on("requestfailed", self._on_end)
        # The clock can be paused only at a time that is still to come.
        await self._context.clock.pause_at(datetime.now(moment.tzinfo) + timedelta(minutes=1))
        await self._context.clock.set_system_time(moment)
        await self._context.add_init_script(f"({script('seed')})()")

    @property
    def unanswered(self) -> list[str]:
        """The addresses that pages are still waiting for."""
        return [request.url for request in self._loading]

    async def quiet(self, *, at_once: bool = False) -> None:
        """Wait until the network is at rest. A request that outlasts the timeout is not waited for again.

        With `at_once`, do not wait for requests that may be about to start.
        """
        if at_once and not any(self._loading.values()):
            return
        try:
            async with asyncio.timeout(self._timeout):
                while True:
                    was_quiet = not any(self._loading.values())
                    await asyncio.sleep(_QUIET_SECONDS)
                    if was_quiet and not any(self._loading.values()):
                        return
        except TimeoutError:
            self._loading = dict.fromkeys(self._loading, False)

    async def advance(self, seconds: float) -> None:
        """Let the pages' time pass, once what they asked for has arrived."""
        await self.quiet()
        try:
            await self._context.clock.run_for(round(seconds * 1000))
        except Error as error:  # A timer's exception comes here, and not to the page's console.
            if "closed" not in str(error) and "destroyed" not in str(error):
                self._on_error(headline(error))

    @contextlib.asynccontextmanager
    async def nudging(self) -> AsyncIterator[None]:
        """Let time pass if the block takes long, since it may be waiting for one of the page's timers."""

        async def nudge() -> None:
            await asyncio.sleep(_NUDGE_AFTER_SECONDS)
            while True:
                await self.advance(1)

        task = asyncio.create_task(nudge())
        try:
            yield
        finally:
            task.cancel()

    def _on_request(self, request: Request) -> None:
        with contextlib.suppress(Error):  # Some requests have no frame.
            if request.is_navigation_request() and request.frame.parent_frame is None:
                self._loading.clear()  # The end of the old page's requests is not always announced.
        if request.resource_type not in _ENDLESS:
            self._loading[request] = True

    def _on_end(self, request: Request) -> None:
        self._loading.pop(request, None)
