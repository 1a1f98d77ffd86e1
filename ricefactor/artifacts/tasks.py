"""The jobs and periodic work of artifacts."""

from ricefactor.artifacts.preparation import preparation_failed, prepare_in_background
from ricefactor.artifacts.staleness import sweep_for_stale
from ricefactor.runs.jobs import job, periodic

job("prepare", queue="code", on_failure=preparation_failed)(prepare_in_background)
periodic(seconds=10)(sweep_for_stale)
