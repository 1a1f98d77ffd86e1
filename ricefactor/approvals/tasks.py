"""The periodic tasks that expire approvals and keep turns up to date."""

from ricefactor.approvals.policy import expire_approvals
from ricefactor.approvals.turns.upkeep import catch_up
from ricefactor.runs.jobs import periodic

periodic(seconds=30)(expire_approvals)
periodic(seconds=30)(catch_up)
