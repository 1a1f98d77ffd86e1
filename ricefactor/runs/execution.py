"""Claiming a run and calling its handler."""

import logging
from contextlib import suppress
from datetime import timedelta
from functools import partial

from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from executor.code import ExecutorError
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.messaging import wakeups
from ricefactor.repos.clones import repeat_if_clone_is_lost
from ricefactor.runs.ending import fail, succeed
from ricefactor.runs.jobs import job_for
from ricefactor.runs.leases import abandoned_runs, holding, new_expiry, process_name
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

logger = logging.getLogger(__name__)


def can_run_here(run: Run) -> bool:
    """Return whether this process has the run's job and, if the job needs it, the run's repository."""
    try:
        return not job_for(run.kind).needs_repository or run.repository is None or run.repository.is_here
    except (KeyError, OSError):  # The kind is from another release, or the folder cannot be read.
        return False


def execute(run: Run) -> bool:
    """Claim a queued run and execute it in this thread. Returns False if someone else claimed it first."""
    claim = {
        "status": Run.Status.RUNNING,
        "attempts": run.attempts + 1,
        "worker": process_name(),
        "lease_expires_at": new_expiry(),
        "started_at": timezone.now(),
    }
    unclaimed = Run.objects.filter(
        pk=run.pk, status=Run.Status.QUEUED, attempts=run.attempts, queue=run.queue
    )
    if not unclaimed.update(**claim):
        return False
    for name, value in claim.items():
        setattr(run, name, value)
    wakeups.announce(wakeups.CHANGES)
    try:
        with holding(run) as log:
            if run.attempts > 1:
                log(f"The previous attempt was interrupted; this is attempt {run.attempts}.", "WARN")
            release_connection()
            _call_handler(run, log)
    except (OperationalError, InterfaceError):
        _give_up_lease(run)
        raise
    return True


def _give_up_lease(run: Run) -> None:
    """Have the run tried again soon. If the database still cannot be used, the lease just runs out."""
    release_connection()
    soon = min(timezone.now() + timedelta(seconds=run.attempts), new_expiry())
    with suppress(OperationalError, InterfaceError):
        Run.objects.filter(pk=run.pk, attempts=run.attempts, status=Run.Status.RUNNING).update(
            lease_expires_at=soon
        )


def _call_handler(run: Run, log: RunLog) -> None:
    try:
        try:
            job = job_for(run.kind)
            if job.needs_repository and run.repository:
                repeat_if_clone_is_lost(run.repository, partial(job.handler, run, log), log)
            else:
                job.handler(run, log)
        finally:
            log.catch_up()
    except (Refusal, ExecutorError) as error:
        fail(run, log, error.code, str(error))
    except (OperationalError, InterfaceError):
        raise  # The database is down or full. The run will be tried again.
    except KeyboardInterrupt:
        fail(run, log, "CANCELLED", "Interrupted from the command line.")
        raise
    except OSError as error:
        fail(run, log, "IO_ERROR", str(error))
    except Exception as error:
        logger.exception("Run %s crashed", run.pk)
        fail(run, log, "INTERNAL_ERROR", f"{type(error).__name__}: {error}")
    else:
        if run.is_active:
            succeed(run, log)
    log.flush()


def requeue_abandoned() -> None:
    """Queue again each run whose worker has gone silent, or fail it if it has had all its attempts."""
    abandoned = abandoned_runs()
    for pk in abandoned.values_list("pk", flat=True):
        with transaction.atomic():
            run = abandoned.select_for_update(no_key=True).filter(pk=pk).first()
            if run is None:
                continue
            if run.cancel_requested:
                fail(run, RunLog(run), "CANCELLED", "The run was cancelled.")
            elif run.attempts >= job_for(run.kind).attempts:
                fail(run, RunLog(run), "WORKER_LOST", f"Worker {run.worker} stopped during the run.")
            else:
                abandoned.filter(pk=pk).update(status=Run.Status.QUEUED, lease_expires_at=None)
                wakeups.announce(pk, wakeups.CHANGES)
