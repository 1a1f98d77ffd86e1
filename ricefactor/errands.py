"""Short calls that need a working tree, made on a worker when this machine does not have it.

Unlike a run, an errand has no row: its caller waits, and is told if no answer comes.
"""

import functools
import json
import logging
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from django.apps import apps
from django.conf import settings
from django.db.models import Model
from django.utils import timezone
from django.utils.module_loading import import_string
from pydantic import TypeAdapter

from executor.code.errors import ExecutorError
from ricefactor import broker
from ricefactor.db import release_connection
from ricefactor.errors import Refusal
from ricefactor.repos.models import Repository
from ricefactor.runs.models import Worker

P = ParamSpec("P")
R = TypeVar("R")
Message = dict[str, Any]

ERRAND_TASK = "ricefactor.errand"
_TAKE_SECONDS = 3
_FINISH_SECONDS = 120

logger = logging.getLogger(__name__)


def errand(function: Callable[P, R]) -> Callable[P, R]:
    """Have `function` run where its first argument, a `Repository` or a `Path`, is on disk.

    If no worker has it either, it runs here, and should refuse. Arguments are saved rows, paths or JSON
    values, and the result is whatever pydantic can carry. Rows are read afresh, a user without their
    token, so check access before the call.
    """

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if not settings.REDIS_URL or _is_here(args[0]):
            return function(*args, **kwargs)
        reply = _ask_workers(
            {
                "id": uuid.uuid4().hex,
                "function": f"{function.__module__}.{function.__name__}",
                "args": [_pack(value) for value in args],
                "kwargs": {name: _pack(value) for name, value in kwargs.items()},
            }
        )
        if reply is None:
            return function(*args, **kwargs)
        if "result" not in reply:
            raise _refusal(reply["code"], reply["message"], reply["status"])
        result: R = _results_of(function).validate_python(reply["result"])
        return result

    call.errand = function  # type: ignore[attr-defined]
    return call


def answer(request: Message) -> None:
    """The worker's side. Of those that have the tree, the first to take the errand carries it out."""
    args = [_unpack(value) for value in request["args"]]
    if not _is_here(args[0]):
        _reply(request, {"absent": True})
    elif _take(request):
        try:
            function = import_string(request["function"]).errand
            result = function(*args, **{name: _unpack(value) for name, value in request["kwargs"].items()})
            reply = {"result": _results_of(function).dump_python(result, mode="json")}
        except (Refusal, ExecutorError) as error:
            reply = {"code": error.code, "message": str(error), "status": getattr(error, "status", 422)}
        except Exception as error:
            logger.exception("%s failed", request["function"])
            reply = {"code": "WORKER_FAILED", "message": f"{type(error).__name__}: {error}", "status": 503}
        _reply(request, reply)


def _ask_workers(request: Message) -> Message | None:
    """The reply of the worker that took the errand, or None if none has the tree."""
    from ricefactor.celery import send_task  # Celery is slow to import, and commands rarely need it.

    workers = list(Worker.objects.filter(expires_at__gt=timezone.now()).values_list("name", flat=True))
    release_connection()
    for name in workers:
        send_task(ERRAND_TASK, request, queue=name)
    unheard, asked = len(workers), time.monotonic()
    while unheard:
        with broker.reaching() as redis:
            popped: Any = redis.blpop([broker.key("reply", request["id"])], timeout=1)
        waited = time.monotonic() - asked
        if popped and "absent" not in (reply := json.loads(popped[1])):
            return dict(reply)
        if popped:
            unheard -= 1
        elif waited > _TAKE_SECONDS and _take(request):  # Now a late worker will leave it alone.
            raise _refusal("WORKER_UNAVAILABLE", "No worker with the repository answered; try again.", 503)
        elif waited > _FINISH_SECONDS:
            raise _refusal("WORKER_UNAVAILABLE", "A worker began this, but has not reported back.", 503)
    return None


def _take(request: Message) -> bool:
    with broker.reaching() as redis:
        return bool(redis.set(broker.key("taken", request["id"]), 1, nx=True, ex=3600))


def _reply(request: Message, reply: Message) -> None:
    name = broker.key("reply", request["id"])
    with broker.reaching() as redis, redis.pipeline() as commands:
        commands.rpush(name, json.dumps(reply))
        commands.expire(name, _FINISH_SECONDS)
        commands.execute()


def _refusal(code: str, message: str, status: int) -> Refusal:
    refusal = Refusal(code, message)
    refusal.status = status
    return refusal


def _is_here(place: object) -> bool:
    if isinstance(place, Repository):
        return place.is_local
    if not isinstance(place, Path):
        return True
    try:
        return place.expanduser().exists()
    except (OSError, RuntimeError):
        return False


@functools.cache
def _results_of(function: Callable[..., Any]) -> TypeAdapter[Any]:
    return TypeAdapter(function.__annotations__["return"])


def _pack(value: object) -> Message:
    if isinstance(value, Model):
        return {"model": value._meta.label, "pk": str(value.pk)}
    return {"path": str(value)} if isinstance(value, Path) else {"value": value}


def _unpack(packed: Message) -> object:
    if "model" in packed:
        return apps.get_model(packed["model"])._default_manager.get(pk=packed["pk"])
    return Path(packed["path"]) if "path" in packed else packed["value"]
