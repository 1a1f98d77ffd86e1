"""Sending a request to the process that holds a session's browser, which may be this one or a worker."""

from typing import Any

from django.conf import settings

from executor.browser import Gesture, parse_command
from ricefactor.accounts.models import User
from ricefactor.lib.errors import Refusal
from ricefactor.lib.sealing import seal
from ricefactor.messaging import calls
from ricefactor.sessions import lifecycle
from ricefactor.sessions.hosting import as_refusal, hosted_here
from ricefactor.sessions.models import Session

TASK = "ricefactor.browser_request"
# Time for a 30-second command, after another that may be ahead of it.
_TIMEOUT_SECONDS = 65


def ask(session: Session, verb: str, payload: object = None) -> Any:
    """Have the session's process run `perform` with this verb, and return its result as JSON data."""
    request = [str(session.pk), verb, payload]
    if hosted_here(session.pk) or not settings.REDIS_URL:
        return perform(request)

    def still_open() -> None:
        session.refresh_from_db()
        lifecycle.require_active(session)

    try:
        return calls.call(TASK, [session.worker], request, _TIMEOUT_SECONDS, meanwhile=still_open)
    except calls.NoAnswer:
        message = f"Worker {session.worker} did not answer; the command may have run."
        raise Refusal("WORKER_LOST", message) from None


@as_refusal()
def perform(request: list[Any]) -> Any:
    """Handle a request from `ask`, in the process that holds the browser."""
    session_id, verb, payload = request
    hosted = hosted_here(session_id)
    if hosted is None:
        lifecycle.require_active(Session.objects.get(pk=session_id))
        message = (
            "This session's browser is not in this process: it has just ended, or another process has it."
        )
        raise Refusal("SESSION_UNREACHABLE", message)
    match verb:
        case "command":
            return hosted.run(parse_command(payload)).to_json()
        case "sealed_login":
            return seal(hosted.storage_state())
        case "frame":
            return hosted.control.frames.after(payload)
        case "gesture" if hosted.may_go_on():
            hosted.control.give(payload[0], Gesture.model_validate(payload[1]))
        case "take_over":
            hosted.control.take_over(User.objects.get(pk=payload))
        case "hand_back":
            hosted.control.hand_back(User.objects.get(pk=payload))
        case "stop":
            hosted.halt()
    return None
