"""Whose turn it is. The inbox, its count, the API, notifications and Insights all read the same rows."""

from ricefactor.approvals.turns.actions import assign, assign_by_name, candidates, set_aside
from ricefactor.approvals.turns.keeping import must_be_opened, note_waiting_agent, update
from ricefactor.approvals.turns.models import Party, Wait
from ricefactor.approvals.turns.queries import needs, needs_work, open_waits, people_needed, waits_on_others

__all__ = [
    "Party",
    "Wait",
    "assign",
    "assign_by_name",
    "candidates",
    "must_be_opened",
    "needs",
    "needs_work",
    "note_waiting_agent",
    "open_waits",
    "people_needed",
    "set_aside",
    "update",
    "waits_on_others",
]
