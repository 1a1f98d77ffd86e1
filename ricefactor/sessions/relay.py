"""Carries a request to the process that has a session's browser.

In that process it is a plain call. From another, it is a Celery message to the worker's own queue, and
the answer comes back through a Redis list, so that neither side polls.
"""

import json
import time
import uuid
from typing import Any

from django.conf import settings

from executor.browser.commands import parse_command
from ricefactor import broker
from ricefactor.db import release_connection
from ricefactor.errors import Refusal
from ricefactor.sessions import lifecycle
from ricefactor.sessions.hosting import hosted_here
from ricefactor.sessions.models import Session
from ricefactor.sessions.sealing import seal, unseal

TASK = "ricefactor.browser_request"
#: A command's 30 seconds, after those of one that may be ahead of it.
_PATIENCE = 65


def ask(session: Session, verb: str, payload: object = None) -> Any:
    """Have the session's process do `verb`: `command`, `sealed_login` or `stop`. Returns JSON data."""
    if hosted_here(session.pk) or not settings.REDIS_URL:
        return _perform(str(session.pk), verb, payload)
    from ricefactor.celery import send_task  # Celery is slow to import, and commands rarely need it.

    key = broker.key("browser", uuid.uuid4())
    # Sealed, since a command may spell out a password and a broker may keep what it carries.
    send_task(TASK, str(session.pk), verb, seal(payload), key, queue=session.worker)
    return None if verb == "stop" else _await_answer(session, key)


def serve(session_id: str, verb: str, sealed_payload: str, key: str) -> None:
    """Answer a message from `ask`. One that is delivered twice is carried out once."""
    with broker.reaching() as redis:
        if not redis.set(f"{key}:taken", 1, nx=True, ex=10 * _PATIENCE):
            return
    try:
        answer = {"result": _perform(session_id, verb, unseal(sealed_payload))}
    except Refusal as refusal:
        answer = {**refusal.to_dict(), "status": refusal.status}
    with broker.reaching() as redis, redis.pipeline() as reply:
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
    if verb == "sealed_login":
        return seal(hosted.storage_state())
    hosted.log.cancelled.set()
    return None


def _await_answer(session: Session, key: str) -> Any:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        release_connection()
        with broker.reaching() as redis:
            popped: Any = redis.blpop([key], timeout=1)
        if popped:
            return _unpack(json.loads(popped[1]))
        session.refresh_from_db()
        lifecycle.require_active(session)
    raise Refusal("WORKER_LOST", f"Worker {session.worker} did not answer; the command may have run.")


def _unpack(answer: dict[str, Any]) -> Any:
    if "error" in answer:
        refusal = Refusal(**answer["error"])
        refusal.status = answer["status"]
        raise refusal
    return answer["result"]
