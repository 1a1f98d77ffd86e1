"""Getting a queued run started: by a Celery message, or by the command line itself."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.utils import timezone

from ricefactor.messaging import wakeups
from ricefactor.messaging.broker import BrokerDown
from ricefactor.runs.execution import can_run_here, execute
from ricefactor.runs.leases import process_name
from ricefactor.runs.models import Run, RunQuerySet, Worker

EXECUTE_TASK = "ricefactor.execute_run"

_inline = False
_start_here: Callable[[str], None] | None = None
_thread = threading.local()


def run_inline(enabled: bool = True) -> None:
    """Have this process execute the runs it starts, in the starting thread, instead of sending them off."""
    global _inline
    _inline = enabled


def is_inline() -> bool:
    """Whether this process is a command that executes its own runs."""
    return _inline


def use_embedded_worker(start: Callable[[str], None]) -> None:
    """Without Redis, have `start` called with the id of each run that this process queues."""
    global _start_here
    _start_here = start


def dispatch(run: Run) -> None:
    """Start a committed run. If this is lost, a worker's sweep still finds the row."""
    if _inline and can_run_here(run):
        _execute_in_turn(run)
    elif settings.REDIS_URL:
        send(run, run.queue)
    elif _start_here:
        _start_here(str(run.pk))
    else:
        wakeups.announce(wakeups.WORK)


def resume(runs: RunQuerySet) -> Run | None:
    """The unfinished run among `runs`, if there is one; it is started if a crash has left it queued."""
    run = runs.active().order_by("created_at").first()
    if run and run.status == Run.Status.QUEUED and run.queue in settings.RICEFACTOR_CONCURRENCY:
        dispatch(run)
    return run


def send(run: Run, queue: str, *, forwarded: bool = False) -> None:
    """Wake a worker that reads `queue`. While Redis is down, the run waits for a sweep."""
    from ricefactor.messaging.celery import send_task  # Celery is slow to load, and most commands need none.

    with suppress(BrokerDown):
        send_task(EXECUTE_TASK, str(run.pk), forwarded, queue=queue)


def forward(run: Run) -> None:
    """Wake the other workers that could execute a run which this one cannot."""
    others = Worker.objects.filter(expires_at__gt=timezone.now()).exclude(name=process_name())
    serving = [worker for worker in others if run.queue in worker.queues]
    # A repository that was registered a moment ago is in nobody's report yet.
    for worker in [worker for worker in serving if run.repository_id in worker.repositories] or serving:
        send(run, worker.name, forwarded=True)


def _execute_in_turn(run: Run) -> None:
    """A run started by a run waits for it to end, since the first may hold the repository's lock."""
    waiting: deque[Run] | None = getattr(_thread, "waiting", None)
    if waiting is not None:
        waiting.append(run)
        return
    _thread.waiting = waiting = deque([run])
    try:
        while waiting:
            execute(Run.objects.get(pk=waiting.popleft().pk))
    finally:
        _thread.waiting = None
