"""The job of builds. The engine is imported only by a process that runs one."""

from executor.repositories import sweep
from ricefactor.builds.memory import sessions_path
from ricefactor.builds.models import Build
from ricefactor.runs.jobs import job, periodic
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
    """Do a task, or build recipes or one file."""
    from ricefactor.builds.running import run_build

    run_build(run, log)


@periodic(seconds=3600)
def forget_old_sessions() -> None:
    """Remove the sessions that no agent has used for two weeks."""
    sweep(sessions_path(), 14 * 24 * 3600)
