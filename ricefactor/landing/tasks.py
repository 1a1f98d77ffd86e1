"""The jobs and periodic work of landing."""

from ricefactor.landing import queue
from ricefactor.landing.actions import record_failure
from ricefactor.landing.branches import watch_idle_remotes
from ricefactor.landing.follow import sweep_for_stale
from ricefactor.landing.targets.folder import recover_repositories
from ricefactor.landing.watching import watch_remotes
from ricefactor.repos.actions import mark_working_trees
from ricefactor.runs.jobs import job, periodic

job("apply", queue="code", attempts=20, on_failure=record_failure)(queue.process_landing)
job("dry_run", queue="code", attempts=20, on_failure=record_failure)(queue.dry_run)
job("land", queue="code", attempts=1000)(queue.process_queue)
periodic(seconds=5)(recover_repositories)
periodic(seconds=10)(mark_working_trees)
periodic(seconds=10)(sweep_for_stale)
periodic(seconds=1)(watch_remotes)
periodic(seconds=10)(watch_idle_remotes)
