"""The one place that decides whether a proposal is approved and may run. It fails closed."""

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from ricefactor.accounts.models import User
from ricefactor.approvals.models import REVIEWABLE, Decision, Proposal, Status
from ricefactor.approvals.policy import Standing, automatic_rule, standing
from ricefactor.audit.actions import record
from ricefactor.errors import Refusal

_WHY_NOT = {
    Status.PREPARING: ("NOT_READY", "It is still being prepared."),
    Status.INVALID: ("INVALID", "It could not be prepared; submit a corrected revision."),
    Status.PENDING: ("NOT_APPROVED", "It is not approved yet."),
    Status.CHANGES_REQUESTED: ("NOT_APPROVED", "It is not approved: a reviewer requested changes."),
    Status.APPROVED: ("ALREADY_APPROVED", "It is already approved."),
    Status.REJECTED: ("REJECTED", "It was rejected; submit a new proposal."),
    Status.STALE: ("STALE", "It is stale: the files it was made for have changed. Prepare it again."),
    Status.APPLIED: ("ALREADY_APPLIED", "It was already applied."),
}


def refusal_for(proposal: Proposal, verb: str) -> Refusal:
    """Why the proposal's status rules out `verb`."""
    code, reason = _WHY_NOT[Status(proposal.status)]
    return Refusal(code, f"Cannot {verb} “{proposal.title}”. {reason}")


def require_approved(proposal: Proposal, digest: str | None = None) -> Standing:
    """Refuse unless the proposal, with exactly this digest if one is given, may run now."""
    if proposal.status not in REVIEWABLE:
        raise refusal_for(proposal, "run")
    if digest is not None and digest != proposal.digest:
        raise Refusal("DIGEST_MISMATCH", f"“{proposal.title}” has changed since this run was requested.")
    current = standing(proposal)
    if proposal.status != Status.APPROVED or current.missing:
        reasons = " ".join(item.message for item in current.missing)
        raise Refusal("NOT_APPROVED", f"Cannot run “{proposal.title}”: it is not approved. {reasons}".strip())
    return current


def require_not_started(proposal: Proposal) -> None:
    """Refuse to change a locked proposal that is being carried out."""
    if proposal.specific.has_started():
        raise Refusal("ALREADY_STARTED", f"“{proposal.title}” is already being carried out.")


def present(proposal: Proposal, actor: User | None) -> None:
    """Put a saved, pending proposal before the gate, inside the transaction that made it so."""
    record(
        "proposal.waiting",
        actor,
        f"{proposal.type} waits for review: {proposal.title}",
        subject=proposal,
        digest=proposal.digest,
        files_affected=proposal.specific.touched_paths(),
        mirror_now=False,
    )
    reconsider(proposal)


def void_decisions(proposal: Proposal) -> None:
    """Make every earlier decision stop counting, even if the same digest comes back."""
    proposal.decisions.filter(voided_at=None).update(voided_at=timezone.now())


@transaction.atomic(savepoint=False)
def reconsider(proposal: Proposal) -> None:
    """Bring the status in line with the policy, after something that it depends on has changed."""
    proposal.lock()
    if proposal.status not in REVIEWABLE:
        return
    current = standing(proposal)
    rule = automatic_rule(proposal, current) if current.missing else ""
    if rule and not _is_settled(proposal):
        proposal.decisions.create(verdict=Decision.Verdict.APPROVE, digest=proposal.digest, rule=rule)
        current = standing(proposal)
    conclude(proposal, current, None)


def _is_settled(proposal: Proposal) -> bool:
    """Policy approves a digest once, so that an expired approval stays so, and never after a person objected.

    An objection also holds against the same change sent again as a new proposal.
    """
    objected = Q(verdict__in=[Decision.Verdict.REQUEST_CHANGES, Decision.Verdict.REJECT])
    approved_by_rule = Q(user=None, digest=proposal.digest, voided_at=None)
    twins = Decision.objects.filter(proposal__repository=proposal.repository_id, digest=proposal.digest)
    return proposal.decisions.filter(approved_by_rule | objected).exists() or twins.filter(objected).exists()


def conclude(proposal: Proposal, current: Standing, actor: User | None) -> None:
    """Move a locked, reviewable proposal to the status that `current` calls for."""
    was = proposal.status
    if any(item.code == "CHANGES_REQUESTED" for item in current.missing):
        status = Status.CHANGES_REQUESTED
    else:
        status = Status.PENDING if current.missing else Status.APPROVED
    if status == was:
        return
    proposal.move_to(status)
    if status == Status.APPROVED:
        record(
            "proposal.approved",
            actor,
            f"Approved: {proposal.title}",
            subject=proposal,
            digest=proposal.digest,
            approved_by=current.approvers,
            rule=current.rule,
            mirror_now=False,
        )
        proposal.specific.status = status
        proposal.specific.on_approved(actor)
    elif was == Status.APPROVED:
        reasons = " ".join(item.message for item in current.missing)
        record("proposal.lapsed", actor, f"No longer approved: {proposal.title}. {reasons}", subject=proposal)
