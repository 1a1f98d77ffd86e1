"""Getting a queued run started: by a Celery message, or by the command line itself."""

import logging
import threading
from collections import deque

from django.conf import settings

from ricefactor.runs.execution import can_run_here, execute
from ricefactor.runs.models import Run, RunQuerySet

EXECUTE_TASK = "ricefactor.execute_run"

logger = logging.getLogger(__name__)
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


def send(run: Run, queue: str) -> None:
    """Wake a worker that reads `queue`."""
    from kombu.exceptions import OperationalError  # Celery is slow to import, and commands rarely need it.

    from ricefactor.celery import app

    try:
        app.send_task(EXECUTE_TASK, args=[str(run.pk)], queue=queue, retry=False)
    except OperationalError as error:
        logger.warning("The broker is unreachable, so run %s waits for a sweep: %s", run.pk, error)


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
