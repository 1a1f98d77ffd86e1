"""The session manager: a synchronous, thread-safe interface to browsers that run on one event loop.

Playwright's synchronous API is tied to the thread that started it, so it cannot serve a pool of workers.
"""

import asyncio
import contextvars
import re
import threading
import time
import uuid
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, Self, TypeVar

from executor.browser.commands import Action, Command, Gesture, parse_command
from executor.browser.config import ExecutorConfig, SessionConfig
from executor.browser.errors import BrowserError, Code, headline
from executor.browser.flow import run_command
from executor.browser.person import Person, glance
from executor.browser.pool import BrowserPool
from executor.browser.processor import picture
from executor.browser.reply import redacted_survey
from executor.browser.results import CommandResponse, Recordings, StepResult
from executor.browser.session import Hooks, Session, Status
from executor.browser.survey import Survey, survey

_IDLE_BROWSER_SECONDS = 300
_REPLY_MARGIN = 0.02
T = TypeVar("T")


class SessionManager:
    """Opens, drives and expires sessions. A session is found by its own id or by its workflow's.

    Close the manager, or use it in a `with` block, to end its browsers.
    """

    module_id = "executor"

    def __init__(self, config: ExecutorConfig | None = None) -> None:
        self.config = config or ExecutorConfig()
        self._sessions: dict[str, Session] = {}
        self._people: dict[str, Person] = {}
        self._operations = asyncio.Semaphore(self.config.performance.max_concurrent_operations)
        self._pool = BrowserPool(
            headless=self.config.browser.headless, still_images=self.config.browser.still_images
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="browser", daemon=True)
        self._thread.start()
        self._sweeper = contextvars.Context().run(asyncio.run_coroutine_threadsafe, self._sweep(), self._loop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def create_session(
        self,
        workflow_session_id: str | None = None,
        config: SessionConfig | None = None,
        *,
        session_id: str | None = None,
        hooks: Hooks | None = None,
    ) -> str:
        """Open an isolated session and return its id. Raise BrowserError if it cannot be opened."""
        config, session_id = config or SessionConfig(), session_id or str(uuid.uuid4())
        if not self.config.enabled:
            raise BrowserError(Code.INVALID_CONFIG, "The executor is switched off: `enabled` is false")
        if not re.fullmatch(r"[\w-]{1,64}", session_id):
            raise BrowserError(Code.INVALID_CONFIG, "A session's id is 1 to 64 letters, digits, _ or -")
        inherited = {
            name: getattr(self.config, name) for name in {"screenshots", "timeouts"} - config.model_fields_set
        }
        config = config.replace(browser=config.browser or self.config.browser.type, **inherited)
        logging = self.config.logging or self.config.log_level
        session = Session(session_id, workflow_session_id, config, hooks or Hooks(), logging)
        self._call(self._start(session))
        return session_id

    def destroy_session(self, session_id: str) -> Recordings:
        """Close a session, even in the middle of a command, and return what it recorded."""
        return self._call(self._end(self._require(session_id), "closed"))

    def get_session(self, session_id: str) -> Session | None:
        """Return an open session, to read its status, times and configuration."""
        linked = (
            one for one in list(self._sessions.values()) if one.linked_workflow_session_id == session_id
        )
        return self._sessions.get(session_id) or next(linked, None)

    get_executor_session = get_session

    def session_exists(self, session_id: str) -> bool:
        """Say whether a session is open."""
        return self.get_session(session_id) is not None

    @property
    def unsandboxed(self) -> str:
        """Why Chromium was started without its own sandbox, if it was."""
        return self._pool.unsandboxed

    def list_active_sessions(self) -> list[str]:
        """Return the ids of the open sessions."""
        return list(self._sessions)

    def run(self, session_id: str, command: Command, *, rate_limited: bool = True) -> StepResult:
        """Run a command, and return its reply with the images. Commands of one session take turns.

        A failed command is a result. An unknown session or too many commands raise BrowserError.
        """
        return self._call(self._run(self._require(session_id), command, rate_limited))

    def execute(
        self, session_id: str | Mapping[str, Any], command: Mapping[str, Any] | None = None
    ) -> CommandResponse:
        """Run `{action, parameters}` and return the reply. Every failure is a reply.

        A command that has its own `sessionId` may be the only argument.
        """
        if not isinstance(session_id, str):
            return self.execute(str(session_id.get("sessionId", "")), session_id)
        try:
            session = self.get_session(session_id)
            names = (session.session_id, session.linked_workflow_session_id) if session else (session_id,)
            parsed = parse_command(command, names)
            return self.run(session_id, parsed).response
        except BrowserError as error:
            return CommandResponse.refusal(error)

    def capture_screenshot(self, session_id: str, action_type: Action | str = Action.GET_DOM) -> str:
        """Take a screenshot of the page, and return its id, which is named after `action_type`."""
        return self._call(self._capture(self._require(session_id), Action(action_type)))

    def survey(self, session_id: str, masks: Sequence[str] = ()) -> Survey:
        """Capture the whole page of a session with `steady_at`, except what the `masks` select."""
        return self._call(self._survey(self._require(session_id), masks))

    def glance(self, session_id: str) -> bytes | None:
        """Return a JPEG of the window for the live view, even during a command, or None if that fails."""
        return self._call(self._glance(self._require(session_id)))

    def question(self, session_id: str) -> dict[str, Any] | None:
        """Return the dialog or drop-down that waits for the person in control, if there is one."""
        person = self._people.get(session_id)
        return question.shown(person.earlier_secrets) if person and (question := person.question) else None

    def hand_over(self, session_id: str, *, private: bool = True) -> None:
        """Give a person control. Their passwords are hidden, and with `private` their other entries too."""
        if session_id not in self._people:
            self._people[session_id] = Person(self._require(session_id), private=private)

    def gesture(self, session_id: str, gesture: Gesture) -> dict[str, Any] | None:
        """Pass on the input of the person in control. Returns the command that repeats it, if any."""
        if not (person := self._people.get(session_id)):
            raise BrowserError(Code.INVALID_COMMAND, "No person is in control of this session")
        return self._call(person.act(gesture))

    def entered(self, session_id: str) -> set[str]:
        """Return the hidden values that the person in control has entered, to be stored encrypted."""
        person = self._people.get(session_id)
        return person.entered if person else set()

    def hand_back(self, session_id: str) -> None:
        """End a person's turn, if there is one."""
        if person := self._people.get(session_id):
            self._call(person.leave())
            self._people.pop(session_id, None)

    def open_page(self, session_id: str, url: str) -> CommandResponse:
        """Go to `url`."""
        return self._do(session_id, Action.OPEN_PAGE, url=url)

    def click_element(self, session_id: str, selector: str) -> CommandResponse:
        """Click the one element that `selector` matches."""
        return self._do(session_id, Action.CLICK_ELEMENT, selector=selector)

    def input_text(self, session_id: str, selector: str, text: str) -> CommandResponse:
        """Replace the text of a field."""
        return self._do(session_id, Action.INPUT_TEXT, selector=selector, text=text)

    def save_variable(self, session_id: str, selector: str, variable_name: str) -> CommandResponse:
        """Keep an element's text or value as a variable."""
        return self._do(session_id, Action.SAVE_VARIABLE, selector=selector, variable_name=variable_name)

    def get_dom(self, session_id: str) -> CommandResponse:
        """Read the page without acting on it."""
        return self._do(session_id, Action.GET_DOM)

    def storage_state(self, session_id: str) -> dict[str, Any]:
        """Return a session's cookies and storage, which sign a later session in."""
        return dict(self._call(self._require(session_id).context.storage_state()))

    def close(self) -> None:
        """Close every session and end the browsers."""
        if not self._loop.is_closed():
            self._sweeper.cancel()
            self._call(self._close())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _do(self, session_id: str, action: Action, **parameters: str) -> CommandResponse:
        return self.execute(session_id, {"action": action, "parameters": parameters})

    def _call(self, work: Coroutine[Any, Any, T]) -> T:
        # An empty context: the caller's would carry its framework's state into long-lived tasks.
        return contextvars.Context().run(asyncio.run_coroutine_threadsafe, work, self._loop).result()

    def _require(self, session_id: str) -> Session:
        if session := self.get_session(session_id):
            return session
        raise BrowserError(Code.SESSION_NOT_FOUND, f"No session '{session_id}' is open", sessionId=session_id)

    async def _start(self, session: Session) -> None:
        limit = self.config.browser.max_sessions
        if session.session_id in self._sessions:
            raise BrowserError(Code.INVALID_CONFIG, f"Session '{session.session_id}' is already open")
        if len(self._sessions) >= limit:
            raise BrowserError(Code.SESSION_LIMIT_REACHED, f"{limit} sessions are open, which is the limit")
        self._sessions[session.session_id] = session
        try:
            async with session.lock:
                await session.start(self._pool)
        except Exception as error:
            self._sessions.pop(session.session_id, None)
            if isinstance(error, BrowserError):
                raise
            message = f"The session did not start: {headline(error)}"
            raise BrowserError(Code.BROWSER_LAUNCH_FAILED, message) from error
        session.touch()

    async def _run(self, session: Session, command: Command, rate_limited: bool) -> StepResult:
        if rate_limited:
            self._count_command(session)
        if person := self._people.get(session.session_id):
            await person.dismiss_questions()
        async with session.lock, self._operations:
            deadline = self._loop.time() + session.config.timeouts.command / 1000 * (1 - _REPLY_MARGIN)
            result = await run_command(session, command, deadline)
            session.touch()
        if session.status == "crashed":
            await self._end(session, "crashed")
        return result

    async def _capture(self, session: Session, action: Action) -> str:
        async with session.lock:
            deadline = self._loop.time() + session.config.timeouts.command / 1000
            return (await picture(session, action, deadline)).id

    async def _glance(self, session: Session) -> bytes | None:
        if not session.is_watched:
            session.is_watched = True
            if session.lock.locked():  # A step may be taking its screenshot without the `picturing` lock.
                return None
        if person := self._people.get(session.session_id):
            if person.question:  # A dialog stops its page from drawing.
                return None
            await person.follow_tabs()
        return await glance(session, person.earlier_secrets if person else session.redactor)

    async def _survey(self, session: Session, masks: Sequence[str]) -> Survey:
        if session.steadiness is None:
            raise BrowserError(Code.INVALID_CONFIG, "Only a session with `steady_at` can be surveyed")
        async with session.lock:
            return redacted_survey(session, await survey(session, masks))

    def _count_command(self, session: Session) -> None:
        now, limit = time.monotonic(), self.config.commands_per_second
        recent = session.recent_commands
        while recent and recent[0] <= now - max(1, 1 / limit):
            recent.popleft()
        if len(recent) >= max(1, limit):
            raise BrowserError(Code.RATE_LIMITED, f"A session takes at most {limit:g} commands a second")
        recent.append(now)

    async def _end(self, session: Session, status: Status) -> Recordings:
        if self._sessions.pop(session.session_id, None) is None:
            return Recordings()
        self._people.pop(session.session_id, None)
        recordings = await session.close(status)
        if on_end := session.hooks.on_end:
            try:
                await asyncio.to_thread(on_end, status, recordings)
            except Exception as error:
                session.log.write("ERROR", f"The end of the session was not recorded: {headline(error)}")
        return recordings

    async def _sweep(self) -> None:
        """End idle and crashed sessions, and browsers that nobody has used for a while."""
        ttl, needed_at = self.config.browser.session_ttl / 1000, time.monotonic()
        while True:
            await asyncio.sleep(min(1, ttl / 4))
            for session in list(self._sessions.values()):
                needed_at = time.monotonic()
                if not session.lock.locked() and (
                    session.status == "crashed" or needed_at - session.used_at > ttl
                ):
                    await asyncio.shield(
                        self._end(session, "crashed" if session.status == "crashed" else "expired")
                    )
            if not self._sessions and time.monotonic() - needed_at > _IDLE_BROWSER_SECONDS:
                await self._pool.close()

    async def _close(self) -> None:
        for session in list(self._sessions.values()):
            await self._end(session, "closed")
        await self._pool.close()
        await self._loop.shutdown_default_executor()
