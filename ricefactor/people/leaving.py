"""Stopping the tasks and builds of a user who loses access. Anyone who still has it can resume them.

A user who is deactivated also loses their own keys for agents.
"""

from typing import Any

from django.db import transaction
from django.dispatch import receiver

from ricefactor.accounts.models import User
from ricefactor.audit.actions import recorded
from ricefactor.audit.models import AuditEntry
from ricefactor.builds import own_keys
from ricefactor.runs.actions import stop_run
from ricefactor.runs.models import Run


@receiver(recorded)
def follow_access(entry: AuditEntry, **_: Any) -> None:
    """Stop the user's builds after the commit, since the same transaction may give access back."""
    if entry.action == "user.changed":
        transaction.on_commit(lambda: _stop_builds(entry.subject_id))
    elif entry.action == "access.removed":
        transaction.on_commit(lambda: _stop_builds(entry.details["user_id"], repository=entry.repository_id))


def _stop_builds(user_id: int | str, **only: object) -> None:
    user = User.objects.get(pk=user_id)
    for run in Run.objects.active().filter(kind="build", requested_by=user, cancel_requested=False, **only):
        if not (user.is_active and run.repository and run.repository.is_visible_to(user)):
            stop_run(None, run, f"{user} no longer has access")
    for key in () if user.is_active else own_keys.keys_of(user):
        own_keys.forget(None, key)
