"""The periodic task that expires approvals."""

from ricefactor.approvals.policy import expire_approvals
from ricefactor.runs.jobs import periodic

periodic(seconds=30)(expire_approvals)
