"""The jobs and periodic work of artifacts."""

from ricefactor.artifacts.applying import execute_change, execution_failed, recover_repositories
from ricefactor.artifacts.preparation import preparation_failed, prepare_in_background
from ricefactor.artifacts.staleness import sweep_for_stale
from ricefactor.runs.jobs import job, periodic

job("prepare", queue="code", on_failure=preparation_failed)(prepare_in_background)
job("apply", queue="code", attempts=20, on_failure=execution_failed)(execute_change)
periodic(seconds=5)(recover_repositories)
periodic(seconds=10)(sweep_for_stale)
