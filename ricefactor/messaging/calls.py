"""Calls to a worker that wait for its reply. The request is a Celery task; the reply comes through Redis.

Unlike a run, a call has no row. Its caller waits, and is told if no answer comes.
"""

import json
import logging
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from executor.code import ExecutorError
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.lib.sealing import seal, unseal
from ricefactor.messaging import broker

#: Seconds for which Redis keeps a reply, and the note that a call was claimed.
_KEPT_SECONDS = 3600

#: The Celery tasks that a worker registers, by name.
served: dict[str, Callable[[str, str], None]] = {}

logger = logging.getLogger(__name__)


class NoAnswer(Refusal):
    """No worker answered in time."""

    status = 503

    def __init__(self, message: str) -> None:
        super().__init__("WORKER_UNAVAILABLE", message)


class Declined(Exception):
    """Every worker said that the call is not for it."""


def call(
    task: str,
    workers: Sequence[str],
    request: object,
    timeout: float,
    *,
    take_within: float | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> Any:
    """Return the result from the first of `workers` that takes the request, or raise that worker's refusal.

    A request that none has taken in `take_within` seconds is withdrawn. `meanwhile` is called each second.
    """
    from ricefactor.messaging.celery import send_task  # Celery is slow to load, and most commands need none.

    key, sent_at, unanswered = broker.key("call", uuid.uuid4()), time.monotonic(), len(workers)
    for worker in workers:
        # Sealed, since a request may spell out a password and a broker may keep what it carries.
        send_task(task, seal(request), key, worker=worker)
    while unanswered:
        release_connection()
        with broker.reaching() as redis:
            popped: Any = redis.blpop([key], timeout=1)
        if popped and (reply := json.loads(popped[1])):
            return _result_of(reply)
        waited = time.monotonic() - sent_at
        if popped:
            unanswered -= 1
        elif waited > (take_within or timeout) and _claim(key):  # No worker can claim it after this.
            raise NoAnswer("No worker answered; try again.")
        elif waited > timeout:
            raise NoAnswer("A worker began this, but has not reported back.")
        else:
            meanwhile()
    raise Declined


def serve(task: str, handle: Callable[[Any], Any], accepts: Callable[[Any], bool] = lambda _: True) -> None:
    """Have this process's worker answer the calls of `task`. Requests and results are JSON data."""

    def answer(sealed: str, key: str) -> None:
        reply: dict[str, Any] = {}
        try:
            if accepts(request := unseal(sealed)):
                if not _claim(key):
                    return
                reply = {"result": handle(request)}
        except (Refusal, ExecutorError) as error:
            reply = {"code": error.code, "message": str(error), "status": getattr(error, "status", 422)}
        except Exception as error:
            logger.exception("%s failed", task)
            reply = {"code": "WORKER_FAILED", "message": f"{type(error).__name__}: {error}", "status": 503}
        with broker.reaching() as redis, redis.pipeline() as commands:
            commands.rpush(key, json.dumps(reply))
            commands.expire(key, _KEPT_SECONDS)
            commands.execute()

    served[task] = answer


def _claim(key: str) -> bool:
    """Return True for the first process that asks, so that a call is carried out at most once."""
    with broker.reaching() as redis:
        return bool(redis.set(f"{key}:taken", 1, nx=True, ex=_KEPT_SECONDS))


def _result_of(reply: dict[str, Any]) -> Any:
    if "result" in reply:
        return reply["result"]
    refusal = Refusal(reply["code"], reply["message"])
    refusal.status = reply["status"]
    raise refusal
