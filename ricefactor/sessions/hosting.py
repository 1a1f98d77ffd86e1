"""The sessions whose browsers are in this process. Playwright is loaded when the first one starts."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import Error as DatabaseError, connection

from executor.browser import (
    Action,
    BrowserConfig,
    BrowserError,
    Code,
    Command,
    CommandResponse,
    ExecutorConfig,
    Recordings,
    Redactor,
)
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.messaging import wakeups
from ricefactor.runs.leases import process_name
from ricefactor.runs.log import RunLog
from ricefactor.sessions import access, lifecycle
from ricefactor.sessions.conf import BrowserSettings
from ricefactor.sessions.control import Control
from ricefactor.sessions.models import Session
from ricefactor.sessions.recording import Recorder, store_recordings
from ricefactor.sessions.stopping import CLOSED, reason_to_stop
from ricefactor.web.throttle import RateLimited

if TYPE_CHECKING:
    from executor.browser import SessionManager

# How long a command waits for a person to hand back, before it fails without running.
_PERSON_SECONDS = 25
_POLL_SECONDS, _IDLE_POLL_SECONDS = 0.25, 2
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
    """A session with a live browser. Its run's `log.cancelled` is set when it should end or has ended."""

    def __init__(self, session: Session, log: RunLog) -> None:
        self.session = session
        self.log = log
        self.ended_as = ""
        # Why the session was interrupted. Empty if it simply ended between commands.
        self.interruption = ""
        #: Hides the session's secrets, and goes on doing so after it has ended.
        self.redactor = Redactor()
        self._id = str(session.pk)
        self._manager = shared_manager()
        self.control = Control(session, self._manager)
        self._recorder = Recorder(session)
        self._recordings = Recordings()
        self._busy, self._ended = threading.Event(), threading.Event()

    def start(self, **supplied: Any) -> None:
        """Open the browser context. `supplied` overrides fields of its configuration."""
        from executor.browser import Hooks

        config = access.configure(self.session).replace(**supplied)
        hooks = Hooks(
            lambda level, line: self.log(line, level),
            self._on_end,
            self._recorder.load_baseline,
            self._recorder.keep_download,
            self.control.ask_person,
            self._before_step,
        )
        release_connection()
        with as_refusal():
            self._manager.create_session(config=config, session_id=self._id, hooks=hooks)
        if opened := self._manager.get_session(self._id):
            self.redactor = opened.redactor
        threading.Thread(target=self._watch, name="browser-watch", daemon=True).start()

    def run(self, command: Command, *, rate_limited: bool = True) -> CommandResponse:
        """Run a command and record its steps. If a person has the browser, wait a while for them first."""
        release_connection()
        control, end = self.control, time.monotonic() + _PERSON_SECONDS
        while control.free.wait(end - time.monotonic()):
            with control.lock, as_refusal():
                # This closes the context if the session must stop, and the command then fails.
                self.may_go_on()
                if control.free.is_set():
                    return self._run(command, rate_limited)
        waiting = BrowserError(
            Code.PERSON_IN_CONTROL, "A person has the browser, or has been asked to take it"
        )
        return CommandResponse.refusal(waiting)

    def may_go_on(self) -> bool:
        """Ask the database whether the session may still act, and halt it if not."""
        if reason := reason_to_stop(self.session):
            self.halt(reason)
        return not (reason or self.log.cancelled.is_set())

    def halt(self, reason: str = CLOSED) -> None:
        """Close the context at once, even in the middle of a step."""
        if not self._ended.is_set() and (reason != CLOSED or self._busy.is_set()):
            self.interruption = self.interruption or reason
        with suppress(BrowserError):
            self._manager.destroy_session(self._id)

    def storage_state(self) -> dict[str, Any]:
        """The cookies and storage that would sign another session in."""
        return self._manager.storage_state(self._id)

    def stop(self) -> None:
        """Close the context, and store what it recorded."""
        self.halt()
        self._ended.wait(60)
        with self.control.lock:  # A command that was cut short still records its step.
            store_recordings(self.session, self._recordings)

    def _run(self, command: Command, rate_limited: bool) -> CommandResponse:
        self._busy.set()
        try:
            result = self._manager.run(self._id, command, rate_limited=rate_limited)
        finally:
            self._busy.clear()
        self._recorder.record(result)
        if result.response.success and command.action is Action.OPEN_PAGE:
            self.control.remember(command.to_json())
        return result.response

    def _before_step(self) -> None:
        if self.control.has_asked:
            raise BrowserError(Code.PERSON_IN_CONTROL, "ASK_PERSON has to be the last step of its command")
        if reason := reason_to_stop(self.session):
            self.interruption = reason
            raise BrowserError(Code.SESSION_NOT_FOUND, reason)

    def _watch(self) -> None:
        """Keep checking for a reason to stop, since a step can wait half a minute for its element."""
        while not self._ended.is_set():
            self._busy.wait(_IDLE_POLL_SECONDS)
            if self.log.cancelled.wait(_POLL_SECONDS) and self._ended.is_set():
                break
            try:
                if not self.may_go_on():
                    self.halt()
                    break
            except DatabaseError:  # If the outage lasts, the run loses its lease and is cancelled.
                if self.log.cancelled.is_set():
                    self.halt()
        connection.close()

    def _on_end(self, status: str, recordings: Recordings) -> None:
        self.ended_as, self._recordings = status, recordings
        self._ended.set()
        self.log.cancelled.set()
        self.control.free.set()


@contextmanager
def hosting(session: Session, log: RunLog, **supplied: Any) -> Iterator[HostedSession]:
    """Keep a session's browser in this process for the length of the block, inside its run.

    If the block raises or the session is cut short, the run's failure ends the session.
    """
    hosted = HostedSession(session, log)
    hosted.start(**supplied)
    _hosted[str(session.pk)] = hosted
    try:
        Session.objects.filter(pk=session.pk).update(worker=process_name(), sealed_secrets="")
        wakeups.announce(session.pk, wakeups.CHANGES)
        yield hosted
        hosted.may_go_on()
    finally:
        del _hosted[str(session.pk)]
        hosted.stop()
    if hosted.ended_as == Session.Status.CRASHED:
        raise Refusal(Code.BROWSER_CRASHED, "The browser crashed.")
    if hosted.interruption:
        raise Refusal("CANCELLED", hosted.interruption)
    reason = "" if _manager else "The server or its worker was stopped."
    lifecycle.end(session, hosted.ended_as or Session.Status.CLOSED, error=reason)


@contextmanager
def as_refusal() -> Iterator[None]:
    """Give the engine's errors to the caller as refusals."""
    try:
        yield
    except BrowserError as error:
        kind = RateLimited if error.code is Code.RATE_LIMITED else Refusal
        raise kind(error.code.value, error.message) from None
