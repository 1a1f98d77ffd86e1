"""Assigning a proposal, and setting a stopped task aside."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import FINAL, REVIEWABLE, Proposal
from ricefactor.approvals.rulebook import kind_of
from ricefactor.approvals.turns.keeping import update
from ricefactor.approvals.turns.models import Wait
from ricefactor.approvals.turns.queries import deciders
from ricefactor.audit.actions import record, recording_refusals
from ricefactor.lib.errors import Invalid, Refusal

_NO_REVIEWER = "is not a reviewer with access to it"


def candidates(proposal: Proposal) -> QuerySet[User]:
    """Return the people to whom the proposal can be assigned, by name."""
    people = deciders(proposal).order_by("username")
    if proposal.status not in REVIEWABLE:
        only = kind_of(proposal).reserved_for(proposal.specific)
        return people.filter(pk=only.pk) if only else people
    return people.exclude(pk__in=gate.last_standing(proposal).barred)


def assign(actor: User, proposal: Proposal, assignee: User | None) -> None:
    """Ask one person to see to the proposal, or with None, anyone. Others may still decide it."""
    proposal = proposal.specific
    with recording_refusals("proposal.assign", actor, subject=proposal), transaction.atomic():
        actor.require_reviewer("assign a proposal")
        proposal.lock()
        if proposal.status in FINAL and not proposal.waits.filter(ended_at=None).exists():
            raise gate.refusal_for(proposal, "assign")
        if assignee and not candidates(proposal).filter(pk=assignee.pk).exists():
            has_access = deciders(proposal).filter(pk=assignee.pk).exists()
            why = "may not approve their own work" if has_access else _NO_REVIEWER
            if has_access and (only := kind_of(proposal).reserved_for(proposal)):
                why = f"cannot answer its agent, since that runs on the own key of {only}"
            raise Invalid("INVALID_ASSIGNEE", f"Cannot assign “{proposal}” to {assignee}, who {why}.")
        if proposal.assignee_id == (assignee.pk if assignee else None):
            return
        proposal.assignee = assignee
        proposal.save(update_fields=["assignee", "updated_at"])
        update(proposal, actor)
        summary = f"Assigned to {assignee}: {proposal}" if assignee else f"No longer assigned: {proposal}"
        record("proposal.assigned", actor, summary, subject=proposal, assignee=assignee and assignee.username)


def assign_by_name(actor: User, proposal: Proposal, name: str) -> None:
    """Assign the proposal to the user with this name or, with "", to nobody."""
    name = storable(name, 150)
    assignee = User.objects.filter(username=name).first() if name else None
    if name and assignee is None:
        actor.require_reviewer("assign a proposal")
        raise Invalid("INVALID_ASSIGNEE", f"Cannot assign “{proposal}” to {name}, who {_NO_REVIEWER}.")
    assign(actor, proposal, assignee)


def set_aside(actor: User, proposal: Proposal) -> None:
    """Take a task that has stopped out of the inbox. It can still be resumed. A second call does nothing."""
    proposal = proposal.specific
    with recording_refusals("proposal.set_aside", actor, subject=proposal), transaction.atomic():
        actor.require_reviewer("set a task aside")
        proposal.lock()
        if (wait := Wait.objects.filter(proposal=proposal.pk, ended_at=None).first()) is None:
            return
        if not wait.can_be_set_aside:
            raise Refusal(
                "NOT_STOPPED", f"“{proposal}” is not a task that has stopped, so it cannot be set aside."
            )
        wait.ended_at, wait.person = timezone.now(), actor
        wait.save(update_fields=["ended_at", "person"])
        record("proposal.set_aside", actor, f"Set aside: {proposal}", subject=proposal)
