"""The jobs of artifacts."""

from ricefactor.artifacts.preparation import preparation_failed, prepare_in_background
from ricefactor.runs.jobs import job

job("prepare", queue="code", on_failure=preparation_failed)(prepare_in_background)
