"""The jobs and periodic work of landing."""

from ricefactor.landing import queue, watching, working_tree
from ricefactor.landing.recording import record_failure
from ricefactor.repos.actions import mark_working_trees
from ricefactor.runs.jobs import job, periodic
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run


@job("apply", queue="code", attempts=20, on_failure=record_failure)
def apply(run: Run, log: RunLog) -> None:
    """Of a remote's runs only dry ones come this way; the others wait in the merge queue."""
    (queue.dry_run if run.repository and run.repository.is_remote else working_tree.execute_change)(run, log)


job("land", queue="code", attempts=1000)(queue.work_off)
periodic(seconds=5)(working_tree.recover_repositories)
periodic(seconds=10)(mark_working_trees)
periodic(seconds=1)(watching.watch_remotes)
