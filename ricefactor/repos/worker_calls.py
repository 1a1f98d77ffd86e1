"""Short calls that need a working tree, made on a worker when this machine does not have it."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from django.apps import apps
from django.conf import settings
from django.db.models import Model
from django.utils.module_loading import import_string
from pydantic import TypeAdapter

from ricefactor.messaging import calls, presence
from ricefactor.repos.models import Repository

P = ParamSpec("P")
R = TypeVar("R")
Message = dict[str, Any]

TASK = "ricefactor.errand"
_TAKE_SECONDS = 3
_FINISH_SECONDS = 120


def at_working_tree(function: Callable[P, R]) -> Callable[P, R]:
    """Have `function` run where its first argument, a `Repository` or a `Path`, is on disk.

    If no worker has it either, it runs here, and should refuse. Arguments are saved rows, paths or JSON
    values, and the result is whatever pydantic can carry. Rows are read afresh, a user without their
    token, so check access before the call.
    """

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if not settings.REDIS_URL or _is_here(args[0]):
            return function(*args, **kwargs)
        request = {
            "function": f"{function.__module__}.{function.__name__}",
            "args": [_pack(value) for value in args],
            "kwargs": {name: _pack(value) for name, value in kwargs.items()},
        }
        workers = [peer.name for peer in presence.peers() if peer.role == "worker"]
        try:
            reply = calls.call(TASK, workers, request, _FINISH_SECONDS, take_within=_TAKE_SECONDS)
        except calls.Declined:
            return function(*args, **kwargs)
        result: R = _results_of(function).validate_python(reply)
        return result

    return call


def has_the_tree(request: Message) -> bool:
    """Whether this worker can answer."""
    return _is_here(_unpack(request["args"][0]))


def answer(request: Message) -> Any:
    """The worker's side."""
    function = import_string(request["function"]).__wrapped__
    kwargs = {name: _unpack(value) for name, value in request["kwargs"].items()}
    return _results_of(function).dump_python(function(*map(_unpack, request["args"]), **kwargs), mode="json")


def _is_here(place: object) -> bool:
    if isinstance(place, Repository):
        return place.is_here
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
