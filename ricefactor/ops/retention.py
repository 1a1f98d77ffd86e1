"""Removing old logs. Runs, proposals and the audit trail are kept for ever."""

from datetime import timedelta
from uuid import UUID

from axes.models import AccessAttempt, AccessLog
from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone

from executor.text import counted
from ricefactor.builds.models import TaskEntry
from ricefactor.runs.models import LogLine, Run

#: Lines removed in one transaction; on SQLite every other writer waits for it.
_BATCH = 20_000


def remove_old_logs() -> None:
    """Cut the log of each run that ended over RICEFACTOR_LOG_DAYS ago to one line that says so."""
    now = timezone.now()
    Session.objects.filter(expire_date__lt=now).delete()
    days = settings.RICEFACTOR_LOG_DAYS
    if not days:
        return
    cutoff = now - timedelta(days=min(days, 36_500))
    AccessLog.objects.filter(attempt_time__lt=cutoff).delete()
    AccessAttempt.objects.filter(attempt_time__lt=cutoff).delete()
    old = Run.objects.filter(finished_at__lt=cutoff, line_count__gt=1)
    for pk, line_count in list(old.values_list("pk", "line_count")):
        outputs = TaskEntry.objects.filter(run=pk).exclude(output="")
        outputs.update(output=f"This output was removed, since logs are kept for {counted(days, 'day')}.")
        _remove_log(pk, line_count, f"This log was removed, since logs are kept for {counted(days, 'day')}.")


def _remove_log(run_id: UUID, line_count: int, notice: str) -> None:
    """Delete a run's log in batches from the end, so that the remaining lines never have a gap."""
    lines = LogLine.objects.filter(run_id=run_id)
    for keep in (*range(line_count - _BATCH, 1, -_BATCH), 1):
        with transaction.atomic():
            Run.objects.filter(pk=run_id, line_count__gt=keep).update(line_count=keep)
            lines.filter(seq__gt=keep).delete()
            if keep == 1:
                lines.update(level="INFO", text=notice)
