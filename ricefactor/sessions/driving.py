"""Has the process that holds a session's browser do something, whether that is this one or a worker."""

from typing import Any

from django.conf import settings

from executor.browser import parse_command
from ricefactor.lib.errors import Refusal
from ricefactor.lib.sealing import seal
from ricefactor.messaging import calls
from ricefactor.sessions import lifecycle
from ricefactor.sessions.hosting import hosted_here
from ricefactor.sessions.models import Session

TASK = "ricefactor.browser_request"
#: A command's 30 seconds, after those of one that may be ahead of it.
_PATIENCE = 65


def ask(session: Session, verb: str, payload: object = None) -> Any:
    """`verb` is `command`, `sealed_login` or `stop`. Returns JSON data."""
    request = [str(session.pk), verb, payload]
    if hosted_here(session.pk) or not settings.REDIS_URL:
        return perform(request)

    def still_open() -> None:
        session.refresh_from_db()
        lifecycle.require_active(session)

    try:
        return calls.call(TASK, [session.worker], request, _PATIENCE, meanwhile=still_open)
    except calls.NoAnswer:
        message = f"Worker {session.worker} did not answer; the command may have run."
        raise Refusal("WORKER_LOST", message) from None


def perform(request: list[Any]) -> Any:
    """Carry out what `ask` was asked."""
    session_id, verb, payload = request
    hosted = hosted_here(session_id)
    if hosted is None:
        lifecycle.require_active(Session.objects.get(pk=session_id))
        message = (
            "This session's browser is not in this process: it has just ended, or another process has it."
        )
        raise Refusal("SESSION_UNREACHABLE", message)
    if verb == "command":
        return hosted.run(parse_command(payload)).to_json()
    if verb == "sealed_login":
        return seal(hosted.storage_state())
    hosted.log.cancelled.set()
    return None
