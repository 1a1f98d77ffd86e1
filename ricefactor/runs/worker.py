"""A worker process: a Celery consumer, plus the sweep that finds whatever messages missed."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count, islice

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.dispatch import Signal
from django.utils import timezone

from ricefactor import live, quick
from ricefactor.celery import app
from ricefactor.db import release_connection
from ricefactor.errands import ERRAND_TASK, answer
from ricefactor.repos.models import Repository
from ricefactor.runs.dispatch import EXECUTE_TASK, forward
from ricefactor.runs.execution import can_run_here, execute, requeue_abandoned
from ricefactor.runs.jobs import Chore, chores
from ricefactor.runs.leases import Contact, new_expiry, process_name
from ricefactor.runs.models import Run, Worker

#: Sent when this process stops being a worker, so that apps can end what they started.
worker_stopping = Signal()

_SWEEP_SECONDS = 1.0
_REPORT_SECONDS = 4.0
#: A sweep leaves younger runs to the message or the command that is about to start them.
_GRACE = timedelta(seconds=1)
#: Threads beyond the run slots, for tasks that are not runs, such as browser commands.
_SPARE_THREADS = 16
_PAGE = 20

logger = logging.getLogger(__name__)
_slots: dict[str, threading.Semaphore] = {}
_stopping = threading.Event()
_contact = Contact()
_swept = ThreadPoolExecutor(sum(settings.RICEFACTOR_CONCURRENCY.values()), thread_name_prefix="swept")


app.task(name=ERRAND_TASK)(answer)


@app.task(name=EXECUTE_TASK)
def execute_run(run_id: str, forwarded: bool = False) -> None:
    """Execute the run if it is still queued and fits here; otherwise offer it to the other workers."""
    _attempt(_start_run, run_id, forwarded)


def _start_run(run_id: str, forwarded: bool) -> None:
    run = quick.first(Run, id=run_id, status=Run.Status.QUEUED)
    if run is None:
        return
    if can_run_here(quick.load(run, "repository", "requested_by")) and _take_slot(run.queue):
        _execute_in_slot(run)
    elif settings.REDIS_URL and not forwarded:
        forward(run)


def start_worker(queues: Sequence[str]) -> threading.Thread:
    """Start serving `queues` on background threads; returns the consumer's once it is ready."""
    slots = {queue: settings.RICEFACTOR_CONCURRENCY[queue] for queue in queues}
    _slots.update({queue: threading.Semaphore(size) for queue, size in slots.items()})
    periodic = [(_report, _REPORT_SECONDS), (_sweep, _SWEEP_SECONDS), *chores()]
    live.connect()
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
    _attempt(_report)
    for chore, seconds in periodic:
        threading.Thread(target=_repeat, args=(chore, seconds), name=chore.__name__, daemon=True).start()
    return thread


def stop_worker(patience: float = 5.0) -> None:
    """Take no more runs, give short ones time to end, and give up the leases on the rest.

    The caller must then exit the process, which is what stops the handlers still at work.
    """
    _stopping.set()
    worker_stopping.send_robust(Worker)
    _attempt(_sign_off, patience)


def _sign_off(patience: float) -> None:
    mine = Run.objects.filter(worker=process_name(), status=Run.Status.RUNNING)
    deadline = time.monotonic() + patience
    while mine.filter(queue="code").exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    mine.update(lease_expires_at=timezone.now() + timedelta(seconds=1))
    Worker.objects.filter(name=process_name()).delete()
    live.announce(live.CHANGES)


def _repeat(chore: Chore, seconds: float) -> None:
    while not _stopping.is_set():
        _attempt(chore)
        _stopping.wait(seconds)


def _attempt(work: Callable[..., object], *args: object) -> None:
    try:
        work(*args)
    except DatabaseError as error:
        logger.warning("%s could not use the database: %s", work.__name__, " ".join(str(error).split()))
    except Exception:
        logger.exception("%s failed", work.__name__)
    finally:
        release_connection()


def _local_repositories() -> list[int]:
    return [repository.pk for repository in Repository.objects.all() if repository.is_local]


def _report() -> None:
    slots = {queue: settings.RICEFACTOR_CONCURRENCY[queue] for queue in _slots}
    state = {"queues": slots, "repositories": _local_repositories(), "expires_at": new_expiry()}
    _, is_new = Worker.objects.update_or_create(name=process_name(), defaults=state)
    if is_new:
        live.announce(live.CHANGES)
    Worker.objects.filter(expires_at__lt=timezone.now() - timedelta(hours=1)).delete()


def _sweep() -> None:
    """Start what no message has. This does not go through Redis, so work goes on while that is down."""
    if _contact.is_steady():
        requeue_abandoned()
    for queue in filter(_has_waiting, _slots):
        for run in islice(_waiting(queue, _GRACE), settings.RICEFACTOR_CONCURRENCY[queue]):
            if _take_slot(queue):
                _swept.submit(_attempt, _execute_in_slot, run)
    _contact.note()


def _take_slot(queue: str) -> bool:
    return queue in _slots and not _stopping.is_set() and _slots[queue].acquire(blocking=False)


def _execute_in_slot(run: Run) -> None:
    """Execute the run in a slot that was taken for it, and then whatever else waits in its queue."""
    while True:
        try:
            execute(run)
        finally:
            _slots[run.queue].release()
        following = next(_waiting(run.queue, timedelta(0)), None) if _has_waiting(run.queue) else None
        if following is None or not _take_slot(run.queue):
            return
        run = following


def _has_waiting(queue: str) -> bool:
    """Asked after every run, so in plain SQL, which costs a tenth of what the ORM would."""
    with connection.cursor() as cursor:
        found = f"SELECT 1 FROM {Run._meta.db_table} WHERE status = %s AND queue = %s LIMIT 1"
        cursor.execute(found, [Run.Status.QUEUED.value, queue])
        return cursor.fetchone() is not None


def _waiting(queue: str, age: timedelta) -> Iterator[Run]:
    """The runs in `queue` that have waited for `age` and that this worker can execute, oldest first."""
    due = Run.objects.filter(status=Run.Status.QUEUED, queue=queue, created_at__lte=timezone.now() - age)
    due = due.select_related("repository", "requested_by").order_by("created_at")
    for start in count(0, _PAGE):
        page = list(due[start : start + _PAGE])
        yield from filter(can_run_here, page)
        if len(page) < _PAGE:
            return
