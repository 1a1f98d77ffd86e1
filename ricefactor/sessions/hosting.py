"""The sessions whose browsers are in this process. Playwright is loaded when the first one starts."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from django.conf import settings

from executor.browser import (
    BrowserConfig,
    BrowserError,
    Code,
    Command,
    CommandResponse,
    ExecutorConfig,
    Recordings,
)
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import NotFound, Refusal
from ricefactor.messaging import wakeups
from ricefactor.runs.leases import process_name
from ricefactor.runs.log import RunLog
from ricefactor.screenshots import files
from ricefactor.screenshots.actions import find_reference
from ricefactor.sessions import access, lifecycle
from ricefactor.sessions.conf import BrowserSettings
from ricefactor.sessions.models import Session
from ricefactor.sessions.recording import record_steps, store_recordings
from ricefactor.web.throttle import RateLimited

if TYPE_CHECKING:
    from executor.browser import SessionManager

_hosted: dict[str, "HostedSession"] = {}
_manager: "SessionManager | None" = None
_lock = threading.Lock()


def shared_manager() -> "SessionManager":
    """This process's one manager. The database, not the manager, limits the number of sessions."""
    global _manager
    from executor.browser import SessionManager

    with _lock:
        if _manager is None:
            chosen = BrowserSettings.load()
            browser = BrowserConfig(
                type=chosen.browser_engine,
                headless=chosen.browser_headless,
                session_ttl=int(chosen.browser_idle_seconds * 1000),
                max_sessions=10_000,
            )
            rate = settings.RICEFACTOR_REQUESTS_PER_SECOND
            _manager = SessionManager(
                ExecutorConfig(browser=browser, log_level=chosen.browser_log_level, commands_per_second=rate)
            )
        return _manager


def stop_browsers() -> None:
    """Close this process's sessions and end its browsers."""
    global _manager
    with _lock:
        manager, _manager = _manager, None
    if manager:
        manager.close()


def hosted_here(session_id: object) -> "HostedSession | None":
    """The session, if this process has its browser."""
    return _hosted.get(str(session_id))


class HostedSession:
    """A session with a live browser. Its run's `log.cancelled` is set when it should end, or has."""

    def __init__(self, session: Session, log: RunLog) -> None:
        self.session = session
        self.log = log
        self.ended_as = ""
        self._id = str(session.pk)
        self._manager = shared_manager()
        self._turn = threading.Lock()
        self._recordings = Recordings()
        self._ended = threading.Event()

    def start(self) -> None:
        """Open the browser context."""
        from executor.browser import Hooks

        config = access.configure(self.session)
        hooks = Hooks(lambda level, line: self.log(line, level), self._on_end, self._load_baseline)
        release_connection()
        with _as_refusal():
            self._manager.create_session(config=config, session_id=self._id, hooks=hooks)

    def run(self, command: Command, *, rate_limited: bool = True) -> CommandResponse:
        """Run a command and record its steps."""
        release_connection()
        with self._turn, _as_refusal():
            result = self._manager.run(self._id, command, rate_limited=rate_limited)
            record_steps(self.session, result)
        return result.response

    def storage_state(self) -> dict[str, Any]:
        """The cookies and storage that would sign another session in."""
        with _as_refusal():
            return self._manager.storage_state(self._id)

    def stop(self) -> None:
        """Close the context, and store what it recorded."""
        with suppress(BrowserError):
            self._manager.destroy_session(self._id)
        self._ended.wait(60)
        with self._turn:  # A command that was cut short still records its step.
            store_recordings(self.session, self._recordings)

    def _on_end(self, status: str, recordings: Recordings) -> None:
        self.ended_as, self._recordings = status, recordings
        self._ended.set()
        self.log.cancelled.set()

    def _load_baseline(self, name: str) -> bytes | None:
        try:
            return files.read(find_reference(self.session.owner, self.session.repository, name).file)
        except NotFound:
            return None
        finally:
            release_connection()


@contextmanager
def hosting(session: Session, log: RunLog) -> Iterator[HostedSession]:
    """Keep a session's browser in this process for the length of the block, inside its run.

    If the block raises, the run's failure ends the session.
    """
    hosted = HostedSession(session, log)
    hosted.start()
    _hosted[str(session.pk)] = hosted
    try:
        Session.objects.filter(pk=session.pk).update(worker=process_name(), sealed_secrets="")
        wakeups.announce(session.pk)
        yield hosted
    finally:
        del _hosted[str(session.pk)]
        hosted.stop()
    if hosted.ended_as == Session.Status.CRASHED:
        raise Refusal(Code.BROWSER_CRASHED, "The browser crashed.")
    lifecycle.end(session, hosted.ended_as or Session.Status.CLOSED)


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except BrowserError as error:
        kind = RateLimited if error.code is Code.RATE_LIMITED else Refusal
        raise kind(error.code.value, error.message) from None
