"""Getting a queued run started: by a Celery message, or by the command line itself."""

import threading
from collections import deque
from contextlib import suppress

from django.conf import settings
from django.utils import timezone

from ricefactor.broker import BrokerDown
from ricefactor.runs.execution import can_run_here, execute
from ricefactor.runs.leases import process_name
from ricefactor.runs.models import Run, RunQuerySet, Worker

EXECUTE_TASK = "ricefactor.execute_run"

_inline = False
_thread = threading.local()


def run_inline(enabled: bool = True) -> None:
    """Have this process execute the runs it starts, in the starting thread, instead of sending them off."""
    global _inline
    _inline = enabled


def dispatch(run: Run) -> None:
    """Start a committed run. If this is lost, a worker's sweep still finds the row."""
    if _inline and can_run_here(run):
        _execute_in_turn(run)
    elif not _inline or settings.REDIS_URL:
        send(run, run.queue)


def resume(runs: RunQuerySet) -> Run | None:
    """The unfinished run among `runs`, if there is one; it is started if a crash has left it queued."""
    run = runs.active().order_by("created_at").first()
    if run and run.status == Run.Status.QUEUED:
        dispatch(run)
    return run


def send(run: Run, queue: str, *, forwarded: bool = False) -> None:
    """Wake a worker that reads `queue`. While Redis is down, the run waits for a sweep."""
    from ricefactor.celery import send_task  # Celery is slow to import, and commands rarely need it.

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
