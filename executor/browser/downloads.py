"""Hands the files that pages offer to whoever runs the session, within limits."""

import asyncio
import contextlib
from collections.abc import Callable

from playwright.async_api import BrowserContext, Download, Error

from executor.browser.events import PageEvents
from executor.browser.redaction import DISTINCTIVE, Redactor

MAX_DOWNLOADS = 20
MAX_DOWNLOAD_BYTES = 25 * 2**20
_SECONDS = 20


class Downloads:
    """Collects a session's downloads. `keep(name, data)` stores one, and returns its address."""

    def __init__(self, events: PageEvents, redactor: Redactor, keep: Callable[[str, bytes], str]) -> None:
        self._events, self._redactor, self._keep = events, redactor, keep
        self._count = 0
        self._pending: set[asyncio.Task[None]] = set()

    def watch(self, context: BrowserContext) -> None:
        """Listen to every page of `context`."""
        context.on("page", lambda page: page.on("download", self._begin))

    async def finish(self) -> None:
        """Wait for those that have begun, so that the same reply lists them."""
        if self._pending:
            await asyncio.wait(self._pending)

    def _begin(self, download: Download) -> None:
        self._count += 1
        self._pending.add(task := asyncio.create_task(self._take(download, self._count)))
        task.add_done_callback(self._pending.discard)

    async def _take(self, download: Download, number: int) -> None:
        name = self._redactor.excerpt(download.suggested_filename, 200)
        try:
            data = await self._content(download, number)
            self._events.downloaded(name, await asyncio.to_thread(self._keep, name, data), len(data))
        except Exception as error:  # Each storage has errors of its own.
            cause = f"it took more than {_SECONDS} seconds" if isinstance(error, TimeoutError) else error
            self._events.warn(f"The download {name} was not kept: {cause}")
        with contextlib.suppress(Error):
            await download.cancel()
            await download.delete()

    async def _content(self, download: Download, number: int) -> bytes:
        if self._events.muted:
            raise ValueError("it is that of a person who has taken over")
        if number > MAX_DOWNLOADS:
            raise ValueError(f"a session keeps at most {MAX_DOWNLOADS}")
        path = await asyncio.wait_for(download.path(), _SECONDS)
        if path.stat().st_size > MAX_DOWNLOAD_BYTES:
            raise ValueError(f"it has more than {MAX_DOWNLOAD_BYTES // 2**20} MiB")
        data = path.read_bytes()
        if await asyncio.to_thread(self._holds_secret, data):
            raise ValueError("it holds a secret")
        return data

    def _holds_secret(self, data: bytes) -> bool:
        """A few digits, such as those of a PIN, occur by chance in any binary file."""
        text = data.decode(errors="replace")
        least = DISTINCTIVE if "\0" in text else 1
        return any(end - start >= least for start, end in self._redactor.spans(text))
