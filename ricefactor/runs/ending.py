"""Ending a run, exactly once."""

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from executor.text import storable
from ricefactor.messaging import wakeups
from ricefactor.runs.jobs import job_for
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

#: Sent with `run`, inside the transaction that ends it.
run_ended = Signal()


@transaction.atomic(savepoint=False)
def succeed(run: Run, log: RunLog) -> bool:
    """End the run with its `diffs` and `result`. A handler calls this to make that part of its own commit."""
    return _end(run, log, Run.Status.SUCCESS)


@transaction.atomic(savepoint=False)
def fail(run: Run, log: RunLog, code: str, message: str) -> bool:
    """End the run with an error."""
    run.error_code, run.errors = code[:50], [storable(log.masker.text(message), 20_000)]
    return _end(run, log, Run.Status.FAILURE)


def _end(run: Run, log: RunLog, status: Run.Status) -> bool:
    """False if the run has ended already, or passed to another attempt since `run` was read."""
    now = timezone.now()
    outcome = {field: getattr(run, field) for field in ("diffs", "errors", "error_code", "result")}
    outcome |= {"status": status, "finished_at": now, "lease_expires_at": None}
    if not Run.objects.active().filter(pk=run.pk, attempts=run.attempts).update(**outcome):
        return False
    for error in run.errors:
        log(error, "INFO" if run.outcome == "asked_a_question" else "ERROR")
    log.add_end()
    log.flush()
    on_failure = job_for(run.kind).on_failure
    if status == Run.Status.FAILURE and on_failure:
        on_failure(run)
    run.status, run.finished_at = status, now
    run_ended.send(Run, run=run)
    wakeups.announce(run.pk, wakeups.CHANGES)
    return True
