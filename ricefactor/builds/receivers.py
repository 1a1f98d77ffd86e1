"""Audits the end of every build, however it came."""

from typing import Any

from django.dispatch import receiver

from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry
from ricefactor.builds.models import Build
from ricefactor.messaging import wakeups
from ricefactor.runs.ending import run_ended
from ricefactor.runs.models import Run


@receiver(run_ended)
def audit_ending(run: Run, **_: Any) -> None:
    """Also wakes whoever waits for the build."""
    if run.kind != "build":
        return
    build = Build.of(run)
    succeeded = run.status == Run.Status.SUCCESS
    wakeups.announce(build.pk)
    record(
        "build.finished" if succeeded else "build.failed",
        None,
        f"Finished: {build}" if succeeded else f"Failed: {build}. {' '.join(run.errors)}",
        subject=build,
        status=AuditEntry.Status.SUCCESS if succeeded else AuditEntry.Status.FAILURE,
        recipes=dict(build.recipes.values_list("name", "status")),
        result=build.result_id,
        agent=build.agent,
    )
