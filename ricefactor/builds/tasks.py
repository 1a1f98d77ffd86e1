"""The job of builds. The engine is imported only by a process that runs one."""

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
