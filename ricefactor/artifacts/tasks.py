"""The jobs of artifacts."""

from ricefactor.artifacts.large_files import remove_unused_objects
from ricefactor.artifacts.preparation import preparation_failed, prepare_in_background
from ricefactor.runs.jobs import job, periodic

job("prepare", queue="code", on_failure=preparation_failed)(prepare_in_background)
periodic(seconds=6 * 3600)(remove_unused_objects)
