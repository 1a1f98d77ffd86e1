"""Deciding several proposals at once. Each goes through the same action as on its own page."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from executor.code import ExecutionMode, ExecutorError
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals import actions, gate
from ricefactor.approvals.comments import remark
from ricefactor.approvals.models import REVIEWABLE, Proposal, Status
from ricefactor.artifacts import running
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.audit.actions import recording_refusals
from ricefactor.inbox.opening import require_opened
from ricefactor.lib.errors import Invalid, Refusal
from ricefactor.runs.models import Run

#: The most proposals that one request may decide.
MOST_CHOSEN = 100


class Action(StrEnum):
    """What to do with each chosen proposal."""

    APPROVE = "approve"
    APPROVE_AND_LAND = "approve_and_land"
    REQUEST_CHANGES = "request_changes"
    REJECT = "reject"


class Choice(NamedTuple):
    """A proposal's id, and the digest with which it was listed."""

    id: str
    digest: str


class Result(NamedTuple):
    """What became of one choice. `proposal` is None if the user can see none with that id."""

    id: str
    proposal: Proposal | None
    message: str
    error_code: str = ""


def decide(
    actor: User, action: Action, choices: Sequence[Choice], reason: str = "", *, commit: bool = False
) -> list[Result]:
    """Decide each proposal in its own transaction, in order. A refusal of one does not stop the others."""
    with recording_refusals("proposal.decide_several", actor):
        actor.require_reviewer("decide proposals")
    if not choices:
        raise Invalid("INVALID_REQUEST", "proposals: choose at least one proposal.")
    if len(choices) > MOST_CHOSEN:
        raise Invalid("LIMIT_EXCEEDED", f"proposals: at most {MOST_CHOSEN} proposals can be decided at once.")
    if action in (Action.REJECT, Action.REQUEST_CHANGES):
        reason = remark(reason, "reason")
    results: list[Result] = []
    for choice in choices:
        proposal, identifier = None, storable(choice.id, 80)
        try:
            proposal = actions.find_proposal(actor, choice.id)
            if any(earlier.proposal == proposal for earlier in results):
                raise Refusal("CHOSEN_TWICE", "It was chosen twice, and only the first counts.")
            message = _decide(actor, action, proposal, choice.digest, reason, commit)
        except (Refusal, ExecutorError) as refusal:
            results.append(Result(identifier, proposal, str(refusal), refusal.code))
        else:
            results.append(Result(identifier, proposal, message))
        if proposal:
            proposal.refresh_from_db()
    return results


def _decide(actor: User, action: Action, proposal: Proposal, digest: str, reason: str, commit: bool) -> str:
    """Decide one proposal, and return a sentence that says how it stands now."""
    if action in (Action.APPROVE, Action.APPROVE_AND_LAND):
        gate.refresh(proposal)  # A merge with its branch may bring a flag.
    if digest in proposal.review_digests():  # Otherwise the action refuses, with the better reason.
        with recording_refusals(f"proposal.{action}", actor, subject=proposal):
            require_opened(actor, proposal)
    if action == Action.REJECT:
        actions.reject(actor, proposal, reason, digest)
        return "Rejected."
    if action == Action.REQUEST_CHANGES:
        actions.request_changes(actor, proposal, digest, reason)
        return "Changes requested."
    if not _has_approved(actor, proposal, digest):
        actions.approve(actor, proposal, digest)
    proposal.refresh_from_db()
    if proposal.status in (Status.PENDING, Status.CHANGES_REQUESTED):
        return " ".join(
            ["Your approval is recorded.", *(item.message for item in gate.standing(proposal).missing)]
        )
    if action == Action.APPROVE_AND_LAND and isinstance(proposal, Artifact) and proposal.type in CHANGE_TYPES:
        return _land(actor, proposal, commit)
    return "Approved."


def _has_approved(actor: User, proposal: Proposal, digest: str) -> bool:
    """Whether the actor's approval of this very digest counts already, as when a request is sent again."""
    if proposal.status not in REVIEWABLE or digest not in proposal.review_digests():
        return False
    return any(approval.user_id == actor.pk for approval in gate.standing(proposal).approvals)


def _land(actor: User, artifact: Artifact, commit: bool) -> str:
    """Queue an approved change, unless the policy has just done so. The approval outlasts a refusal."""
    landings = artifact.runs.filter(params__mode="apply", params__digest__in=artifact.digests())
    try:
        if not landings.exclude(status=Run.Status.FAILURE).exists():
            run = running.start_run(actor, artifact, ExecutionMode.APPLY, commit=commit)
            run.refresh_from_db()
            if run.errors:
                raise Refusal(run.error_code, " ".join(run.errors))
    except (Refusal, ExecutorError) as refusal:
        raise Refusal(refusal.code, f"Approved, but it did not land. {refusal}") from refusal
    return "Approved, and queued to land."
