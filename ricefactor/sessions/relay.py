"""Carries a request to the process that has a session's browser.

In that process it is a plain call. From another, it is a Celery message to the worker's own queue, and
the answer comes back through a Redis list, so that neither side polls.
"""

import json
import time
import uuid
from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings

from executor.browser.commands import parse_command
from ricefactor.db import release_connection
from ricefactor.errors import Refusal
from ricefactor.sessions import lifecycle
from ricefactor.sessions.hosting import hosted_here
from ricefactor.sessions.models import Session
from ricefactor.sessions.sealing import seal, unseal

if TYPE_CHECKING:
    from redis import Redis

TASK = "ricefactor.browser_request"
#: A command's 30 seconds, after those of one that may be ahead of it.
_PATIENCE = 65


def ask(session: Session, verb: str, payload: object = None) -> Any:
    """Have the session's process do `verb`: `command`, `storage_state` or `stop`. Returns JSON data."""
    if hosted_here(session.pk) or not settings.REDIS_URL:
        return _perform(str(session.pk), verb, payload)
    from kombu.exceptions import OperationalError
    from redis import RedisError

    from ricefactor.celery import app

    key = f"ricefactor:browser:{uuid.uuid4()}"
    try:
        # Sealed, since a command may spell out a password and a broker may keep what it carries.
        message = [str(session.pk), verb, seal(payload), key]
        app.send_task(TASK, args=message, queue=session.worker, expires=_PATIENCE, retry=False)
        return None if verb == "stop" else _await_answer(session, key)
    except (OperationalError, RedisError):
        message_text = "Redis is unreachable, so the command may or may not have run; look at the page first."
        raise Refusal("BROKER_UNAVAILABLE", message_text) from None


def serve(session_id: str, verb: str, sealed_payload: str, key: str) -> None:
    """Answer a message from `ask`. One that is delivered twice is carried out once."""
    if not _redis().set(f"{key}:taken", 1, nx=True, ex=10 * _PATIENCE):
        return
    try:
        result = _perform(session_id, verb, unseal(sealed_payload))
        answer = {
            "result": seal(result) if verb == "storage_state" else result,
            "sealed": verb == "storage_state",
        }
    except Refusal as refusal:
        answer = {**refusal.to_dict(), "status": refusal.status}
    with _redis().pipeline() as reply:
        reply.rpush(key, json.dumps(answer))
        reply.expire(key, _PATIENCE)
        reply.execute()


def _perform(session_id: str, verb: str, payload: object) -> Any:
    hosted = hosted_here(session_id)
    if hosted is None:
        lifecycle.require_active(Session.objects.get(pk=session_id))
        message = (
            "This session's browser is not in this process: it has just ended, or another process has it."
        )
        raise Refusal("SESSION_UNREACHABLE", message)
    if verb == "command":
        return hosted.run(parse_command(payload)).to_json()
    if verb == "storage_state":
        return hosted.storage_state()
    hosted.log.cancelled.set()
    return None


def _await_answer(session: Session, key: str) -> Any:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        release_connection()
        popped: Any = _redis().blpop([key], timeout=2)
        if popped:
            return _unpack(json.loads(popped[1]))
        session.refresh_from_db()
        lifecycle.require_active(session)
    raise Refusal(
        "WORKER_LOST", f"Worker {session.worker} did not answer; the command may or may not have run."
    )


def _unpack(answer: dict[str, Any]) -> Any:
    if "error" in answer:
        refusal = Refusal(**answer["error"])
        refusal.status = answer["status"]
        raise refusal
    return unseal(answer["result"]) if answer["sealed"] else answer["result"]


@cache
def _redis() -> "Redis":
    from redis import Redis

    return Redis.from_url(settings.REDIS_URL, socket_timeout=10, health_check_interval=10)
