"""The jobs of builds. The engine is imported only by a process that runs one."""

from django.db import transaction

from ricefactor.approvals.models import Status
from ricefactor.builds.models import Build
from ricefactor.runs.jobs import job
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run


def _close_unfinished(run: Run) -> None:
    """Whatever ended the run is why its unfinished recipes did not build."""
    for row in Build.of(run).recipes.filter(status__in=("waiting", "running")):
        row.status = "failed"
        row.report |= {"status": row.status, "error": " ".join(run.errors)}
        for stage in row.report["stages"]:
            stage["status"] = "failed" if stage["status"] == "running" else stage["status"]
        row.save()


@job("build", queue="builds", on_failure=_close_unfinished)
def build(run: Run, log: RunLog) -> None:
    """Build recipes, or one file."""
    from ricefactor.builds.running import run_build

    run_build(run, log)


def _mark_invalid(run: Run) -> None:
    Build.of(run).move_to(Status.INVALID)


@job("read_recipes", queue="code", on_failure=_mark_invalid)
def read_recipes(run: Run, log: RunLog) -> None:
    """Read the recipes of a build that was asked for on a machine without the repository."""
    from ricefactor.builds.actions import settle
    from ricefactor.builds.reading import read_project

    waiting = Build.of(run)
    project = read_project(waiting)
    with transaction.atomic():
        waiting.lock()
        if waiting.status == Status.PREPARING:
            settle(waiting, project)
