"""Periodic work of the gate."""

from ricefactor.approvals.policy import expire_approvals
from ricefactor.runs.jobs import periodic

periodic(seconds=30)(expire_approvals)
