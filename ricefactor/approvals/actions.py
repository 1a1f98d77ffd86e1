"""The actions that decide a proposal: approve, reject, request changes and withdraw."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.comments import remark
from ricefactor.approvals.gate import standing
from ricefactor.approvals.models import (
    FINAL,
    REVIEWABLE,
    SHOWN_AS_APPLIED,
    Decision,
    P,
    Proposal,
    Status,
)
from ricefactor.approvals.rulebook import kind_of
from ricefactor.approvals.standing import Blocks
from ricefactor.audit.actions import record, recording_refusals
from ricefactor.lib.db import find_by_id
from ricefactor.lib.errors import Forbidden, Refusal
from ricefactor.messaging import wakeups
from ricefactor.repos.actions import find_repository
from ricefactor.repos.models import access_filter


def find_proposal(user: User, identifier: object) -> Proposal:
    """Return the proposal with this id as an instance of its subclass, if the user may see it."""
    return find_by_id(Proposal.objects.visible_to(user), identifier, "proposal").specific


def list_proposals(model: type[P], user: User, status: str | None = None, repo: str = "") -> QuerySet[P]:
    """The proposals of one class that the user may see, optionally in one status or repository."""
    rows: QuerySet[P] = QuerySet(model).filter(access_filter(user, owner="author"))
    if status:
        rows = rows.filter(SHOWN_AS_APPLIED) if status == Status.APPLIED else rows.filter(status=status)
    if repo:
        rows = rows.filter(repository=find_repository(user, repo))
    return rows.select_related("repository", "author")


def approve(actor: User, proposal: Proposal, digest: str) -> None:
    """Record an approval of the revision with this digest. The status changes once the policy is met."""
    proposal = proposal.specific
    with recording_refusals("proposal.approve", actor, subject=proposal):
        actor.require_reviewer("approve")
        gate.refresh(proposal)
        with transaction.atomic():
            contents = _lock_for_decision(proposal, digest, "approve")
            decision = proposal.decisions.create(
                user=actor, verdict=Decision.Verdict.APPROVE, digest=contents
            )
            current = standing(proposal)
            if actor.pk == current.forge.opener:
                raise Refusal(
                    "SELF_APPROVAL", "You opened this pull request, so someone else must approve it."
                )
            if current.bars(actor) or decision not in current.verdicts:
                raise Refusal("SELF_APPROVAL", "This repository's policy bars approving your own proposal.")
            for item in current.unmet:
                if item.blocks == Blocks.APPROVAL:
                    raise Refusal(item.code, item.message)
            if current.missing or proposal.status == Status.APPROVED:
                record(
                    "proposal.endorsed", actor, f"Approval given: {proposal}", subject=proposal, digest=digest
                )
            gate.conclude(proposal, current, actor)
            wakeups.announce(proposal.pk)


def reject(actor: User, proposal: Proposal, reason: str, digest: str | None = None) -> None:
    """Reject a proposal permanently. If `digest` is given, it must be the proposal's current one."""
    proposal = proposal.specific
    with recording_refusals("proposal.reject", actor, subject=proposal), transaction.atomic():
        actor.require_reviewer("reject")
        reason = remark(reason, "reason")
        proposal.lock()
        if proposal.status in FINAL:
            raise gate.refusal_for(proposal, "reject")
        if digest is not None:
            _require_current_digest(proposal, digest)
        gate.recall(proposal, actor)
        proposal.decisions.create(
            user=actor, verdict=Decision.Verdict.REJECT, digest=proposal.digest, reason=reason
        )
        proposal.move_to(Status.REJECTED, by=actor)
        kind_of(proposal).ended(proposal, actor)
        record("proposal.rejected", actor, f"Rejected: {proposal}", subject=proposal, reason=reason)


def request_changes(actor: User, proposal: Proposal, digest: str, reason: str) -> None:
    """Block a proposal until there is a new revision, or until this reviewer approves it."""
    proposal = proposal.specific
    with recording_refusals("proposal.request_changes", actor, subject=proposal), transaction.atomic():
        actor.require_reviewer("request changes")
        contents = _lock_for_decision(proposal, digest, "request changes to")
        gate.recall(proposal, actor)
        if reason.strip() or not proposal.comments.filter(author=actor, digest=contents).exists():
            reason = remark(reason, "reason")
        proposal.decisions.create(
            user=actor, verdict=Decision.Verdict.REQUEST_CHANGES, digest=contents, reason=reason
        )
        summary = f"Changes requested: {proposal}"
        record("proposal.changes_requested", actor, summary, subject=proposal, reason=reason, digest=digest)
        gate.conclude(proposal, standing(proposal), actor)
        kind_of(proposal).sent_back(proposal)


def dismiss(actor: User, proposal: Proposal, reviewer: str, reason: str) -> None:
    """Let an admin cancel a reviewer's request for changes, for example while the reviewer is away."""
    proposal = proposal.specific
    with recording_refusals("proposal.dismiss", actor, subject=proposal), transaction.atomic():
        actor.require_admin("dismiss a request for changes")
        reason = remark(reason, "reason")
        proposal.lock()
        objectors = {each.decider: each.user for each in standing(proposal).objections}
        if proposal.status in FINAL or reviewer not in objectors:
            raise Refusal("NO_OBJECTION", f"No request for changes by {storable(reviewer, 150)} stands.")
        # Void the reviewer's earlier approval too, or it would count again.
        theirs = proposal.decisions.filter(user=objectors[reviewer], voided_at=None)
        theirs.update(voided_at=timezone.now(), is_dismissed=True)
        summary = f"Dismissed the request for changes by {reviewer}: {reason}"
        proposal.comments.create(author=actor, digest=proposal.digest, body=summary)
        record("proposal.dismissed", actor, summary, subject=proposal, reviewer=reviewer, reason=reason)
        if proposal.status in REVIEWABLE:
            gate.conclude(proposal, standing(proposal), actor)


def withdraw(actor: User, proposal: Proposal) -> None:
    """Let the author withdraw a proposal permanently. A second call does nothing."""
    proposal = proposal.specific
    with recording_refusals("proposal.withdraw", actor, subject=proposal), transaction.atomic():
        if actor.pk != proposal.author_id:
            raise Forbidden(
                f"Only {proposal.author}, who proposed it, can withdraw it. A reviewer can reject it."
            )
        proposal.lock()
        if proposal.status == Status.WITHDRAWN:
            return
        if proposal.status in FINAL:
            raise gate.refusal_for(proposal, "withdraw")
        gate.recall(proposal, actor)
        proposal.move_to(Status.WITHDRAWN)  # Without `by`, or the wait for a reviewer would be the author's.
        kind_of(proposal).ended(proposal, actor)
        record("proposal.withdrawn", actor, f"Withdrawn: {proposal}", subject=proposal)


def _lock_for_decision(proposal: Proposal, digest: str, verb: str) -> str:
    proposal.lock()
    if proposal.status not in REVIEWABLE:
        raise gate.refusal_for(proposal, verb)
    return _require_current_digest(proposal, digest)


def _require_current_digest(proposal: Proposal, digest: str) -> str:
    """Return the digest of the contents that a review digest covers. Refuse one that is out of date."""
    current = proposal.review_digests()
    if digest not in current:
        raise Refusal("DIGEST_MISMATCH", f"“{proposal}” is not what you saw; review it as it is now.")
    return current[digest]
