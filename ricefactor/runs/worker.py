"""A worker process: a Celery consumer, plus the sweep that finds whatever messages missed."""

import logging
import threading
import time
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db import Error as DatabaseError
from django.db.models import Q
from django.dispatch import Signal
from django.utils import timezone

from ricefactor.celery import app
from ricefactor.db import release_connection
from ricefactor.repos.models import Repository
from ricefactor.runs.dispatch import EXECUTE_TASK, send
from ricefactor.runs.execution import can_run_here, execute, requeue_abandoned
from ricefactor.runs.jobs import Chore, chores
from ricefactor.runs.leases import new_expiry, process_name
from ricefactor.runs.models import Run, Worker

#: Sent when this process stops being a worker, so that apps can end what they started.
worker_stopping = Signal()

_SWEEP_SECONDS = 1.0
_REPORT_SECONDS = 4.0
#: A sweep leaves younger runs to the message or the command that is about to start them.
_GRACE = timedelta(seconds=1)
#: Threads beyond the run slots, for tasks that are not runs, such as browser commands.
_SPARE_THREADS = 16

logger = logging.getLogger(__name__)
_slots: dict[str, threading.Semaphore] = {}
_stopping = threading.Event()


@app.task(name=EXECUTE_TASK)
def execute_run(run_id: str) -> None:
    """Execute the run if it is still queued and fits here; otherwise a later sweep deals with it."""
    run = Run.objects.select_related("repository", "requested_by").filter(pk=run_id).first()
    if run is None or run.status != Run.Status.QUEUED or not can_run_here(run):
        return
    slot = _slots.get(run.queue)
    if slot is None or _stopping.is_set() or not slot.acquire(blocking=False):
        return
    try:
        execute(run)
    finally:
        slot.release()
    _wake_for(run.queue, limit=1, older_than=timedelta(0))


def start_worker(queues: Sequence[str]) -> threading.Thread:
    """Start serving `queues` on background threads; returns the consumer's once it is ready."""
    slots = {queue: settings.RICEFACTOR_CONCURRENCY[queue] for queue in queues}
    _slots.update({queue: threading.Semaphore(count) for queue, count in slots.items()})
    periodic = [(_report, _REPORT_SECONDS), (_sweep, _SWEEP_SECONDS), *chores()]
    ready = threading.Event()
    consumer = app.WorkController(
        hostname=process_name(),
        queues=[*queues, process_name()],
        pool_cls="threads",
        concurrency=sum(slots.values()) + _SPARE_THREADS,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
        ready_callback=lambda _: ready.set(),
    )
    thread = threading.Thread(target=consumer.start, name="celery", daemon=True)
    thread.start()
    ready.wait(10)
    for chore, seconds in periodic:
        threading.Thread(target=_repeat, args=(chore, seconds), name=chore.__name__, daemon=True).start()
    return thread


def stop_worker(patience: float = 5.0) -> None:
    """Take no more runs, give short ones time to end, and give up the leases on the rest.

    The caller must then exit the process, which is what stops the handlers still at work.
    """
    _stopping.set()
    worker_stopping.send_robust(Worker)
    mine = Run.objects.filter(worker=process_name(), status=Run.Status.RUNNING)
    deadline = time.monotonic() + patience
    while mine.filter(queue="code").exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    mine.update(lease_expires_at=timezone.now() + timedelta(seconds=1))
    Worker.objects.filter(name=process_name()).delete()


def _repeat(chore: Chore, seconds: float) -> None:
    while not _stopping.is_set():
        try:
            chore()
        except DatabaseError as error:
            logger.warning("%s could not use the database: %s", chore.__name__, error)
        except Exception:
            logger.exception("%s failed", chore.__name__)
        release_connection()
        _stopping.wait(seconds)


def _local_repositories() -> list[int]:
    return [repository.pk for repository in Repository.objects.all() if repository.is_local]


def _report() -> None:
    state = {"queues": list(_slots), "repositories": _local_repositories(), "expires_at": new_expiry()}
    Worker.objects.update_or_create(name=process_name(), defaults=state)
    Worker.objects.filter(expires_at__lt=timezone.now() - timedelta(hours=1)).delete()


def _sweep() -> None:
    requeue_abandoned()
    for queue in _slots:
        _wake_for(queue, limit=settings.RICEFACTOR_CONCURRENCY[queue], older_than=_GRACE)


def _wake_for(queue: str, *, limit: int, older_than: timedelta) -> None:
    """Send this worker the oldest waiting runs of `queue` that it can execute."""
    due = Q(status=Run.Status.QUEUED, queue=queue, created_at__lte=timezone.now() - older_than)
    waiting = Run.objects.filter(due).select_related("repository").order_by("created_at")
    for run in [run for run in waiting[:500] if can_run_here(run)][:limit]:
        send(run, process_name())
