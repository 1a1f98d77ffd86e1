"""A worker process: a Celery consumer, plus the sweep that finds whatever messages missed."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from itertools import islice, zip_longest

from django.conf import settings
from django.db import Error as DatabaseError
from django.utils import timezone

from ricefactor.lib.db import release_connection
from ricefactor.lib.memory import collect_if_grown, return_large_blocks
from ricefactor.messaging import calls, wakeups
from ricefactor.messaging.celery import app, run_task_here
from ricefactor.repos import worker_calls
from ricefactor.repos.models import Repository
from ricefactor.runs.dispatch import EXECUTE_TASK, forward, use_embedded_worker
from ricefactor.runs.execution import can_run_here, execute, requeue_abandoned
from ricefactor.runs.jobs import Chore, chores, worker_stopping
from ricefactor.runs.leases import DatabaseContact, new_expiry, process_name
from ricefactor.runs.models import Run, RunQuerySet, Worker

_SWEEP_SECONDS = 1.0
_REPORT_SECONDS = 4.0
#: A sweep leaves younger runs to the message or the command that is about to start them.
_GRACE = timedelta(seconds=1)
#: Threads beyond the run slots, for tasks that are not runs, such as browser commands.
_SPARE_THREADS = 16
#: How many of one repository's waiting runs are looked at for the next one.
_PAGE = 20

logger = logging.getLogger(__name__)
_slots: dict[str, threading.Semaphore] = {}
_stopping = threading.Event()
_contact = DatabaseContact()
#: When each repository last had a run started here, by queue.
_turns: dict[tuple[str, int | None], float] = {}
_swept = ThreadPoolExecutor(sum(settings.RICEFACTOR_CONCURRENCY.values()), thread_name_prefix="swept")


calls.serve(worker_calls.TASK, worker_calls.answer, worker_calls.has_the_tree)


@app.task(name=EXECUTE_TASK)
def execute_run(run_id: str, forwarded: bool = False) -> None:
    """Execute the run if it is still queued and fits here; otherwise offer it to the other workers."""
    _attempt(_start_run, run_id, forwarded)


def _start_run(run_id: str, forwarded: bool) -> None:
    run = _queued().filter(pk=run_id).first()
    if run is None:
        return
    if can_run_here(run) and _take_slot(run.queue):
        _execute_in_slot(run)
    elif settings.REDIS_URL and not forwarded:
        forward(run)


def start_worker(queues: Sequence[str]) -> threading.Thread:
    """Start serving `queues` on background threads. Returns the one that must live for work to arrive."""
    _slots.update({queue: threading.Semaphore(settings.RICEFACTOR_CONCURRENCY[queue]) for queue in queues})
    periodic = [(_report, _REPORT_SECONDS), (_sweep, _SWEEP_SECONDS), *chores()]
    return_large_blocks()
    wakeups.connect()
    for name, answer in calls.served.items():
        app.task(name=name)(answer)
    use_embedded_worker(partial(run_task_here, EXECUTE_TASK))
    thread = _start_consumer(queues) if settings.REDIS_URL else _in_background("neighbours", _heed_neighbours)
    _attempt(_report)
    for chore, seconds in periodic:
        _in_background(chore.__name__, partial(_repeat, chore, seconds))
    return thread


def _in_background(name: str, work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, name=name, daemon=True)
    thread.start()
    return thread


def _start_consumer(queues: Sequence[str]) -> threading.Thread:
    ready = threading.Event()
    consumer = app.WorkController(
        hostname=process_name(),
        queues=[*queues, process_name()],
        pool_cls="threads",
        concurrency=sum(settings.RICEFACTOR_CONCURRENCY[queue] for queue in queues) + _SPARE_THREADS,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
        ready_callback=lambda _: ready.set(),
    )
    thread = _in_background("celery", consumer.start)
    ready.wait(10)
    return thread


def _heed_neighbours() -> None:
    """Without Redis, the other processes of this home wake this one for the runs that they queue."""

    with wakeups.listening(wakeups.WORK, lambda: _swept.submit(_attempt, _fill_slots, timedelta(0))):
        _stopping.wait()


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
    wakeups.announce(wakeups.CHANGES)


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
        collect_if_grown()
        release_connection()


def _local_repositories() -> list[int]:
    return [repository.pk for repository in Repository.objects.all() if repository.is_here]


def _report() -> None:
    slots = {queue: settings.RICEFACTOR_CONCURRENCY[queue] for queue in _slots}
    state = {"queues": slots, "repositories": _local_repositories(), "expires_at": new_expiry()}
    _, is_new = Worker.objects.update_or_create(name=process_name(), defaults=state)
    if is_new:
        wakeups.announce(wakeups.CHANGES)
    Worker.objects.filter(expires_at__lt=timezone.now() - timedelta(hours=1)).delete()


def _sweep() -> None:
    """Start what no message has. This does not go through Redis, so work goes on while that is down."""
    if _contact.is_steady():
        requeue_abandoned()
    _fill_slots(_GRACE)
    _contact.note()


def _fill_slots(age: timedelta) -> None:
    for queue in set(Run.objects.filter(status=Run.Status.QUEUED).values_list("queue", flat=True)) & {
        *_slots
    }:
        for run in islice(_waiting(queue, age), settings.RICEFACTOR_CONCURRENCY[queue]):
            if _take_slot(queue):
                _swept.submit(_attempt, _execute_in_slot, run)


def _take_slot(queue: str) -> bool:
    return queue in _slots and not _stopping.is_set() and _slots[queue].acquire(blocking=False)


def _execute_in_slot(run: Run) -> None:
    """Execute the run in a slot that was taken for it, and then whatever else waits in its queue."""
    while True:
        _turns[run.queue, run.repository_id] = time.monotonic()
        try:
            execute(run)
        finally:
            _slots[run.queue].release()
            collect_if_grown()
        following = next(_waiting(run.queue, timedelta(0)), None)
        if following is None or not _take_slot(run.queue):
            return
        run = following


def _queued() -> RunQuerySet:
    return Run.objects.filter(status=Run.Status.QUEUED).select_related("repository", "requested_by")


def _waiting(queue: str, age: timedelta) -> Iterator[Run]:
    """The runs in `queue` that have waited for `age` and that this worker can execute, in their turn.

    Repositories take turns, beginning with the one that has gone longest without. Each has its oldest first.
    """
    due = _queued().filter(queue=queue, created_at__lte=timezone.now() - age)
    owners = sorted(set(due.values_list("repository", flat=True)), key=lambda pk: _turns.get((queue, pk), 0))
    lines = [filter(can_run_here, due.filter(repository=pk).order_by("created_at")[:_PAGE]) for pk in owners]
    return (run for turn in zip_longest(*lines) for run in turn if run)
