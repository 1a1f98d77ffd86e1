"""The registry of work. Each app declares its jobs and periodic functions in its `tasks` module."""

from collections.abc import Callable
from dataclasses import dataclass

from django.dispatch import Signal
from django.utils.module_loading import autodiscover_modules

from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

Handler = Callable[[Run, RunLog], None]
Periodic = Callable[[], object]

#: Sent when this process stops being a worker, so that apps can end what they started.
worker_stopping = Signal()


@dataclass(frozen=True)
class Job:
    """How one kind of run is executed; see `job`."""

    handler: Handler
    queue: str
    attempts: int
    needs_repository: bool
    on_failure: Callable[[Run], None] | None


_jobs: dict[str, Job] = {}
_periodic: list[tuple[Periodic, float]] = []


def job(
    kind: str,
    *,
    queue: str,
    attempts: int = 5,
    needs_repository: bool = True,
    on_failure: Callable[[Run], None] | None = None,
) -> Callable[[Handler], Handler]:
    """Register the handler for runs of `kind`.

    A handler that returns has succeeded; one that raises has failed. If its worker dies or loses the
    database it is started again, up to `attempts` times in all, so it must be safe to repeat.
    `on_failure` runs in the transaction that fails the run, whatever the cause.
    """

    def register(handler: Handler) -> Handler:
        _jobs[kind] = Job(handler, queue, attempts, needs_repository, on_failure)
        return handler

    return register


def periodic(*, seconds: float) -> Callable[[Periodic], Periodic]:
    """Have every worker call the function at start and then this often. It must be safe to repeat."""

    def register(function: Periodic) -> Periodic:
        _periodic.append((function, seconds))
        return function

    return register


def job_for(kind: str) -> Job:
    """Return the job of that kind, or raise `KeyError`."""
    if kind not in _jobs:
        autodiscover_modules("tasks")
    return _jobs[kind]


def periodic_functions() -> list[tuple[Periodic, float]]:
    """Return every periodic function, with its interval in seconds."""
    autodiscover_modules("tasks")
    return list(_periodic)
