"""Who has a live session's mouse and keyboard. This runs in the process that has its browser."""

import threading
from typing import TYPE_CHECKING, Any

from django.db import transaction

from executor.browser import BrowserError, Code, Gesture, PageOptions
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.audit.actions import record
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.messaging import wakeups
from ricefactor.sessions.frames import Frames
from ricefactor.sessions.gestures import GestureLog
from ricefactor.sessions.models import Session
from ricefactor.sessions.turns import follow_call

if TYPE_CHECKING:
    from executor.browser import SessionManager


def why_no_takeover(session: Session) -> str:
    """Return why nobody may take over this session, because their typing could be recorded, or else ""."""
    options = PageOptions.model_validate(session.options)
    if options.video or options.trace or options.scripts:
        return (
            "Nobody can take over a session with a video, a trace or scripts: it could keep what they type."
        )
    return ""


class Control:
    """Hands the browser between agent and person. Commands hold `lock`, and run only while `free` is set."""

    def __init__(self, session: Session, manager: "SessionManager") -> None:
        self.lock, self.free = threading.Lock(), threading.Event()
        self.frames = Frames(lambda: manager.glance(self._id), lambda: manager.question(self._id))
        self.has_asked = False
        self._session, self._id, self._manager = session, str(session.pk), manager
        self._gestures = GestureLog(session)
        self._person: int | None = None
        self._changing = threading.Lock()
        self.free.set()

    def ask_person(self, message: str) -> None:
        """Ask for a person to take over, in the inbox and by notification."""
        if problem := why_no_takeover(self._session):
            raise BrowserError(Code.INVALID_COMMAND, problem)
        self.free.clear()
        self.has_asked = True
        text = storable(message, 500) or "Please take over."
        self._note(self._session.owner, "asked", f"A person is asked for: {text}", asked=text)
        release_connection()

    def take_over(self, person: User) -> None:
        """Give a person the browser once the running command ends. A preview pauses no commands."""
        if problem := why_no_takeover(self._session):
            raise Refusal("CANNOT_TAKE_OVER", problem)
        with self._changing:
            if self._person == person.pk:
                return
            if self._person:
                raise Refusal("ALREADY_TAKEN", "Someone else has taken over. It has to be handed back first.")
            self._note(person, "taken_over", f"Taken over: {self._session}", controller=person)
            if not self._session.tried_id:
                self.free.clear()
            with self.lock:
                self._manager.hand_over(self._id, private=not self._session.tried_id)
            self._person, self.frames.interactive = person.pk, True

    def hand_back(self, person: User) -> None:
        """Return the browser to the agent. This also cancels an unanswered request for a person."""
        with self._changing, self.lock:
            if self._person or self.has_asked:
                self._note(person, "handed_back", f"Handed back: {self._session}", controller=None, asked="")
                self._manager.hand_back(self._id)
                self._person, self.frames.interactive, self.has_asked = None, False, False
                self.free.set()

    def give(self, person_id: int, gesture: Gesture) -> None:
        """Pass on a person's input."""
        with self.lock:
            if self._person != person_id:
                raise Refusal("NOT_IN_CONTROL", "Take over first.")
            command = self._manager.gesture(self._id, gesture)
            self.frames.invalidate()
            if command:
                self.remember(command)

    def remember(self, command: dict[str, Any]) -> None:
        """Record a command for the preview's walkthrough. Outside a preview, do nothing."""
        if self._session.tried_id:
            self._gestures.add(command, self._manager.entered(self._id))

    @transaction.atomic
    def _note(self, actor: User, verb: str, summary: str, **fields: object) -> None:
        Session.objects.filter(pk=self._id).update(**fields)
        follow_call(self._session, actor, is_calling=verb == "asked")
        details: dict[str, Any] = {"message": fields["asked"]} if fields.get("asked") else {}
        record(f"session.{verb}", actor, summary, subject=self._session, **details)
        wakeups.announce(self._id, wakeups.CHANGES)
