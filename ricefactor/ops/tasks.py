"""Periodic housekeeping."""

from ricefactor.ops.retention import remove_old_logs
from ricefactor.runs.jobs import periodic

periodic(seconds=3600)(remove_old_logs)
