"""Short calls that need a repository's folder. A worker makes them if this machine does not have it."""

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

TASK = "ricefactor.call_in_folder"
#: Seconds within which a worker must take the call.
_TAKE_SECONDS = 3
#: Seconds within which that worker must reply.
_FINISH_SECONDS = 120


def at_working_tree(function: Callable[P, R]) -> Callable[P, R]:
    """Have `function` run on a machine where its first argument, a `Repository` or a `Path`, is on disk.

    If no worker has the folder either, the function runs here, and should refuse. Its arguments must be saved
    models, paths or JSON values, and its result must be a type that pydantic can turn into JSON.

    The worker reloads each model from the database. A user arrives without the token that they signed in
    with, so check access before the call.
    """

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if not settings.REDIS_URL or _is_here(args[0]):
            return function(*args, **kwargs)
        request = {
            "function": f"{function.__module__}.{function.__name__}",
            "args": [_serialize(value) for value in args],
            "kwargs": {name: _serialize(value) for name, value in kwargs.items()},
        }
        workers = [peer.name for peer in presence.peers() if peer.role == "worker"]
        try:
            reply = calls.call(TASK, workers, request, _FINISH_SECONDS, take_within=_TAKE_SECONDS)
        except calls.Declined:
            return function(*args, **kwargs)
        result: R = _result_type(function).validate_python(reply)
        return result

    return call


def has_folder(request: Message) -> bool:
    """Return whether this worker has the folder that the request needs."""
    return _is_here(_deserialize(request["args"][0]))


def answer(request: Message) -> Any:
    """Call the requested function on this worker, and return its result as JSON data."""
    function = import_string(request["function"]).__wrapped__
    kwargs = {name: _deserialize(value) for name, value in request["kwargs"].items()}
    result = function(*map(_deserialize, request["args"]), **kwargs)
    return _result_type(function).dump_python(result, mode="json")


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
def _result_type(function: Callable[..., Any]) -> TypeAdapter[Any]:
    return TypeAdapter(function.__annotations__["return"])


def _serialize(value: object) -> Message:
    if isinstance(value, Model):
        return {"model": value._meta.label, "pk": str(value.pk)}
    return {"path": str(value)} if isinstance(value, Path) else {"value": value}


def _deserialize(data: Message) -> object:
    if "model" in data:
        return apps.get_model(data["model"])._default_manager.get(pk=data["pk"])
    return Path(data["path"]) if "path" in data else data["value"]
