"""One session: a browser context behind its own host filter, with its variables, tabs and log."""

import asyncio
import contextlib
import tempfile
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from playwright.async_api import BrowserContext

from executor.browser.config import SessionConfig
from executor.browser.congestion import Congestion
from executor.browser.downloads import Downloads
from executor.browser.errors import BrowserError, Code, headline
from executor.browser.events import PageEvents
from executor.browser.hosts import NO_HOSTS, HostPolicy
from executor.browser.log import Level, LoggingConfig, LogSink, SessionLog
from executor.browser.passwords import TypedPasswords
from executor.browser.pool import BrowserPool, proxy_settings
from executor.browser.proxy import HostFilter
from executor.browser.redaction import Redactor
from executor.browser.results import Recordings
from executor.browser.scripts import script
from executor.browser.steady import Steadiness
from executor.browser.store import ScreenshotFolder
from executor.browser.tabs import Tabs
from executor.browser.variables import Variables
from executor.browser.video import VideoRecorder

Status = Literal["active", "closed", "expired", "crashed"]
_PHONE = {
    "is_mobile": True,
    "has_touch": True,
    "user_agent": "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/140.0.0.0 Mobile Safari/537.36",
}


@dataclass(frozen=True)
class Hooks:
    """How a session talks to whoever opened it. All but `on_log` are called where blocking is fine."""

    on_log: LogSink | None = None
    on_end: Callable[[Status, Recordings], None] | None = None
    load_baseline: Callable[[str], bytes | None] | None = None
    #: Stores a download's name and content, and returns its address. Without it none is kept.
    keep_download: Callable[[str, bytes], str] | None = None
    #: These two may raise BrowserError. The second is called between the steps of one command, and again
    #: when a step has waited for its element and is about to give it input.
    ask_person: Callable[[str], None] | None = None
    before_step: Callable[[], None] | None = None


class Session:
    """The state of one session. Its methods run on the manager's event loop."""

    module_id = "executor"
    context: BrowserContext
    tabs: Tabs

    def __init__(
        self,
        session_id: str,
        workflow_id: str | None,
        config: SessionConfig,
        hooks: Hooks,
        log_level: Level | LoggingConfig,
    ) -> None:
        self.session_id = session_id
        self.linked_workflow_session_id = workflow_id
        self.config = config
        self.hooks = hooks
        self.metadata = dict(config.metadata)
        self.status: Status = "active"
        self.created_at = self.last_activity = datetime.now(UTC)
        self.used_at = time.monotonic()
        self.recent_commands: deque[float] = deque()
        self.lock = asyncio.Lock()
        #: A whole-page picture resizes the window, so viewers' frames and a step's picture take turns.
        self.picturing, self.is_watched = asyncio.Lock(), False
        self._ended = asyncio.Event()
        self.variables = Variables(config.variables, config.passwords | config.secrets)
        self.redactor = Redactor(config.secrets.values(), config.passwords.values())
        self.typed_passwords = TypedPasswords()
        self.log = SessionLog(session_id, log_level, self.redactor.text, hooks.on_log)
        self.policy = HostPolicy(config.hosts, config.forbidden_hosts)
        self.events = PageEvents(self.policy, self.redactor, self.log, config.dialogs)
        self.folder = ScreenshotFolder(config.screenshots) if config.screenshots.directory else None
        self.downloads = hooks.keep_download and Downloads(self.events, self.redactor, hooks.keep_download)
        self.events.keeps_downloads = bool(self.downloads)
        self.video: VideoRecorder | None = None
        self.steadiness: Steadiness | None = None
        self._resources = contextlib.AsyncExitStack()

    async def start(self, pool: BrowserPool) -> None:
        """Open the context and its first tab. Nothing is left open if that fails."""
        try:
            await self._open(pool)
        except BaseException:
            await self._release()
            raise
        if hosts := ", ".join(self.config.hosts):
            self.log.write("INFO", f"Session started in {self.config.browser} for {hosts}")
        else:
            self.log.write("WARN", f"Session started, but can open no page: {NO_HOSTS}")

    def touch(self) -> None:
        """Note that the session is in use, which puts off its expiry."""
        self.last_activity, self.used_at = datetime.now(UTC), time.monotonic()

    def require_active(self) -> None:
        """Raise BrowserError if it has ended."""
        if self.status != "active":
            raise BrowserError(Code.SESSION_NOT_FOUND, f"The session was {self.status} during the command")

    async def pause(self, seconds: float) -> None:
        """Sleep. Raise BrowserError as soon as the session ends, so that no wait outlives it."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._ended.wait()
            self.require_active()
        if self.steadiness:
            await self.steadiness.advance(seconds)

    async def close(self, status: Status) -> Recordings:
        """Finish the recordings and release everything."""
        self.status = status
        self._ended.set()
        recordings = Recordings()
        try:
            async with asyncio.timeout(30):
                if self.lock.locked() and (self.video or self.config.trace):
                    # Recordings take a while to finish, and a click that is waiting must not land meanwhile.
                    await asyncio.gather(
                        *(page.close() for page in self.context.pages), return_exceptions=True
                    )
                recordings = Recordings(await self.video.finish() if self.video else None)
                if self.config.trace and status != "crashed":
                    recordings = Recordings(recordings.video, await self._finish_trace())
        except Exception as error:
            self.log.write("WARN", f"A recording was lost: {headline(error)}")
        await self._release()
        self.log.write("ERROR" if status == "crashed" else "INFO", f"Session {status}")
        return recordings

    async def _open(self, pool: BrowserPool) -> None:
        config = self.config
        if config.video:
            self.video = await self._resources.enter_async_context(VideoRecorder(config.viewport))
        host_filter = HostFilter(self.policy, self.events.block_at_proxy, config.sockets)
        self._resources.push_async_callback(host_filter.close)
        self.context = await pool.new_context(
            config.browser or "chromium",
            proxy=proxy_settings(await host_filter.start()),
            viewport=config.viewport.to_json(),
            color_scheme=config.color_scheme,
            storage_state=config.storage_state,
            ignore_https_errors=config.ignore_https_errors,
            accept_downloads=bool(self.downloads),
            **self._extras(),
        )
        if self.downloads:
            self.downloads.watch(self.context)
        self._resources.push_async_callback(lambda: asyncio.wait_for(self.context.close(), 10))
        self.context.on("close", self._on_context_closed)
        self.events.watch(self.context)
        Congestion(host_filter, self.events, config.timeouts.resources / 1000).watch(self.context)
        self.tabs = Tabs(
            self.context,
            config.viewport,
            self.events.warn,
            chromium=config.browser == "chromium",
            phone=config.phone,
        )
        await self.context.add_init_script(f"({script('prepare')})()")
        if config.steady_at:
            self.steadiness = Steadiness(self.context, config.timeouts.resources / 1000, self.events.thrown)
            await self.steadiness.start(config.steady_at)
        if config.trace:
            await self.context.tracing.start(screenshots=not config.video, snapshots=True)
        tab = await self.tabs.get()
        if self.video:
            await self.video.follow(tab.page)

    def _extras(self) -> dict[str, Any]:
        extras: dict[str, Any] = dict(_PHONE) if self.config.phone else {}
        if auth := self.config.basic_auth:
            password = self.config.secrets[auth.secret]
            self.redactor.learn([f"{auth.username}:{password}"])  # As the header spells it.
            extras["http_credentials"] = {"username": auth.username, "password": password}
        return extras

    def _on_context_closed(self, _: BrowserContext) -> None:
        if self.status == "active":
            self.status = "crashed"
        self._ended.set()

    async def _finish_trace(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "trace.zip")
            await self.context.tracing.stop(path=path)
            return path.read_bytes()

    async def _release(self) -> None:
        with contextlib.suppress(Exception):  # A browser that crashed cannot be asked to close.
            await self._resources.aclose()
