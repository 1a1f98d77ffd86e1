"""What happens once a run is queued: workers are told to look, or a command executes its own run."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import Error as DatabaseError
from django.utils import timezone

from ricefactor.lib.slots import is_command
from ricefactor.messaging import wakeups
from ricefactor.messaging.broker import BrokerDown
from ricefactor.runs.execution import can_run_here, execute
from ricefactor.runs.models import Run, RunQuerySet, Worker

PROCESS_QUEUE_TASK = "ricefactor.process_queue"

_thread = threading.local()


def run_inline(enabled: bool = True) -> None:
    """Have this process execute each run that it queues, in the thread that queued it."""
    if enabled:
        is_command.set()
    else:
        is_command.clear()


def is_inline() -> bool:
    """Return whether this process is a command that executes its own runs."""
    return is_command.is_set()


def dispatch(run: Run) -> None:
    """Get a queued run started. Call this after its row is committed."""
    if is_inline() and can_run_here(run) and not _is_left_to_a_worker(run):
        _execute_in_turn(run)
    else:
        _notify_workers(run.queue)


@contextmanager
def leaving_faults_queued(leaves: bool) -> Iterator[None]:
    """Have this thread plant no faults, even with no worker. They wait for one, or for `resume`."""
    _thread.leaves_faults = leaves
    try:
        yield
    finally:
        _thread.leaves_faults = False


def _is_left_to_a_worker(run: Run) -> bool:
    """A command does not wait for planted faults, unless no worker is there to plant them."""
    if run.queue != "faults":
        return False
    return getattr(_thread, "leaves_faults", False) or has_worker(run.queue, run.repository_id)


def has_worker(queue: str, repository_id: int | None) -> bool:
    """Return whether a live worker serves this queue and has the repository."""
    workers = Worker.objects.filter(expires_at__gt=timezone.now())
    return any(queue in each.queues and repository_id in each.repositories for each in workers)


def resume(runs: RunQuerySet) -> Run | None:
    """Return the unfinished run among `runs`, if any. One that a crash left queued is dispatched again."""
    run = runs.active().order_by("created_at").first()
    if run and run.status == Run.Status.QUEUED and run.queue in settings.RICEFACTOR_CONCURRENCY:
        dispatch(run)
    return run


def _notify_workers(queue: str) -> None:
    """Tell every worker that serves `queue` to look at it now. Each one decides what it can take.

    A failure here only delays the run, because workers also poll the database.
    """
    if not settings.REDIS_URL:
        wakeups.announce(wakeups.WORK, wakeups.work_in(queue))
        return
    from ricefactor.messaging.celery import send_task  # Celery is slow to load, and most commands need none.

    with suppress(BrokerDown, DatabaseError):
        for worker in Worker.objects.filter(expires_at__gt=timezone.now()):
            if queue in worker.queues:
                send_task(PROCESS_QUEUE_TASK, queue, worker=worker.name)


def _execute_in_turn(run: Run) -> None:
    """Execute the run in this thread.

    If another run queued it, it starts after that one has ended, which may hold the repository's lock.
    """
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
