"""The one place that decides whether a proposal is approved and may run. When in doubt, it refuses."""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from ricefactor.accounts.models import User
from ricefactor.approvals.models import REVIEWABLE, Decision, Policy, Proposal, Status
from ricefactor.approvals.rulebook import kind_of, rules
from ricefactor.approvals.standing import CheckSummary, Standing
from ricefactor.audit.actions import record
from ricefactor.lib.errors import Refusal

_WHY_NOT = {
    Status.PREPARING: ("NOT_READY", "It is still being prepared."),
    Status.INVALID: ("INVALID", "It could not be prepared; submit a corrected revision."),
    Status.PENDING: ("NOT_APPROVED", "It is not approved yet."),
    Status.CHANGES_REQUESTED: ("NOT_APPROVED", "It is not approved: a reviewer requested changes."),
    Status.APPROVED: ("ALREADY_APPROVED", "It is already approved."),
    Status.REJECTED: ("REJECTED", "It was rejected; submit a new proposal."),
    Status.STALE: ("STALE", "It is stale: the files it was made for have changed. Prepare it again."),
    Status.APPLIED: ("ALREADY_APPLIED", "It was already applied."),
    Status.WITHDRAWN: ("WITHDRAWN", "Its author withdrew it."),
}
#: These requirements wait for the forge's latest word, of which no history is kept. A replay skips them.
_NOT_KEPT = ("CI_PENDING", "HEAD_NOT_READ")


def refusal_for(proposal: Proposal, verb: str) -> Refusal:
    """Return the refusal that explains why the proposal's status does not allow `verb`."""
    code, reason = _WHY_NOT[Status(proposal.status)]
    if proposal.status == Status.STALE and proposal.stale_code not in ("", "STALE"):
        code, reason = proposal.stale_code, proposal.stale_reason
    return Refusal(code, f"Cannot {verb} “{proposal.title}”. {reason}")


def standing(proposal: Proposal) -> Standing:
    """Evaluate every requirement for approval, and return what the proposal still lacks."""
    specific = proposal.specific
    decisions = list(Decision.objects.filter(proposal=proposal.pk).select_related("user"))
    deciders = {each.user for each in decisions if each.user and not (each.voided_at or each.forge_account)}
    entitled = {user.pk for user in deciders if may_decide(user, proposal)}
    policy, forge = Policy.of(proposal.repository), rules().forge_facts(specific)
    current = Standing(specific, policy, decisions, checks_of(specific), entitled, forge)
    for requirement in rules().approval:
        current.unmet += list(requirement(current))
    proposal.cached_standing = current
    return current


def replay(past: Proposal, policy: Policy) -> str:
    """Return why `policy` would not have approved one of a proposal's `replays` by itself, or "" if it would.

    Nobody had decided on it yet, but earlier objections count. This writes nothing.
    """
    then = Standing(past, policy, [], checks_of(past), set())
    for requirement in rules().approval:
        then.unmet += [item for item in requirement(then) if item.code not in _NOT_KEPT]
    if reason := then.why_not_automatic:
        return reason
    objected = _objections(past).filter(created_at__lt=past.replayed_at).exists()
    return "A person had rejected it or sent it back." if objected else ""


def last_standing(proposal: Proposal) -> Standing:
    """Return the `Standing` that the last action computed for this instance, or compute it now."""
    cached: Standing | None = proposal.cached_standing
    return cached or standing(proposal)


def checks_of(proposal: Proposal) -> list[CheckSummary]:
    """The checks on the proposal's current digest."""
    return rules().checks(proposal.specific)


def may_decide(user: User, proposal: Proposal) -> bool:
    """Whether the user's decisions here count: they are active, a person, and have access."""
    if not (user.is_active and user.can_review):
        return False
    if proposal.repository:
        return proposal.repository.is_visible_to(user)
    return user.sees_everything or user.pk == proposal.author_id


def refresh(proposal: Proposal) -> None:
    """Mark the proposal stale if the files that it was made for have changed."""
    kind_of(proposal).refresh(proposal.specific)


def require_approved(proposal: Proposal, digest: str | None = None) -> Standing:
    """Refuse unless the proposal, with exactly this digest if one is given, may run now."""
    if proposal.status not in REVIEWABLE:
        raise refusal_for(proposal, "run")
    if digest is not None and digest not in proposal.digests():
        raise Refusal("DIGEST_MISMATCH", f"“{proposal.title}” has changed since this run was requested.")
    current = standing(proposal)
    if proposal.status != Status.APPROVED or current.missing:
        reasons = " ".join(item.message for item in current.missing)
        raise Refusal("NOT_APPROVED", f"Cannot run “{proposal.title}”: it is not approved. {reasons}".strip())
    return current


def require_not_started(proposal: Proposal) -> None:
    """Refuse to change a proposal that has started to run. The caller holds its row lock."""
    if proposal.specific.has_started():
        raise Refusal("ALREADY_STARTED", f"“{proposal.title}” is already being carried out.")


def recall(proposal: Proposal, actor: User) -> None:
    """Take a locked proposal out of the queue so that it can be decided again. Refuse if it is too late."""
    kind_of(proposal).recall(proposal.specific, actor)
    require_not_started(proposal)


def present(proposal: Proposal, actor: User | None) -> None:
    """Audit a proposal that has become pending, and evaluate it. Call it in the same transaction."""
    record(
        "proposal.waiting",
        actor,
        f"{proposal.type} waits for review: {proposal.title}",
        subject=proposal,
        digest=proposal.review_digest,
        files_affected=proposal.specific.touched_paths(),
    )
    _evaluate(proposal)


def void_decisions(proposal: Proposal, *verdicts: Decision.Verdict) -> None:
    """Make earlier decisions, by default all of them, stop counting even if the same digest comes back."""
    counting = proposal.decisions.filter(voided_at=None, verdict__in=verdicts or Decision.Verdict.values)
    counting.update(voided_at=timezone.now())


def change_terms(proposal: Proposal, actor: User | None, change: str) -> None:
    """End a locked proposal's approvals, because it would no longer land as its approvers saw it.

    `change` is a sentence that says what is different. The proposal gets a new review digest, so an approval
    from a page that was loaded earlier is refused. Objections stand. The caller then calls `reconsider`.
    """
    was_approved = proposal.status == Status.APPROVED
    void_decisions(proposal, Decision.Verdict.APPROVE)
    status = Status.PENDING if was_approved else Status(proposal.status)
    proposal.move_to(status, terms_version=proposal.terms_version + 1, terms_change=change)
    if was_approved:
        record("proposal.lapsed", actor, f"No longer approved: {proposal.title}. {change}", subject=proposal)


@transaction.atomic(savepoint=False)
def reconsider(proposal: Proposal) -> None:
    """Evaluate the proposal again and update its status, after something that it depends on has changed."""
    proposal.lock()
    if proposal.status in REVIEWABLE:
        _evaluate(proposal)


def _evaluate(proposal: Proposal) -> None:
    current = standing(proposal)
    rule = current.automatic_rule if current.missing else ""
    if rule and not _bars_auto_approval(proposal):
        proposal.decisions.create(verdict=Decision.Verdict.APPROVE, digest=proposal.digest, rule=rule)
        current = standing(proposal)
    conclude(proposal, current, None)


def _bars_auto_approval(proposal: Proposal) -> bool:
    """Whether auto-approval is ruled out, because the policy already approved this digest or a person
    objected.

    The policy approves a digest only once, so an expired approval stays expired. An objection also holds
    against the same change sent again as a new proposal.
    """
    approved_by_rule = proposal.decisions.filter(user=None, digest=proposal.digest, voided_at=None)
    return approved_by_rule.exists() or _objections(proposal).exists()


def _objections(proposal: Proposal) -> QuerySet[Decision]:
    """The rejections and requests for changes that this proposal, or another with its diff, has ever had."""
    same_diff = Q(proposal__repository=proposal.repository_id, digest=proposal.digest)
    verdicts = [Decision.Verdict.REQUEST_CHANGES, Decision.Verdict.REJECT]
    return Decision.objects.filter(Q(proposal=proposal.pk) | same_diff, verdict__in=verdicts)


def conclude(proposal: Proposal, current: Standing, actor: User | None) -> None:
    """Set the status of a locked, reviewable proposal from `current`, and whose turn it is."""
    _set_status(proposal, current, actor)
    specific = proposal.specific
    if specific is not proposal:
        specific.lock()
    rules().keep_turn(specific, current, actor)


def _set_status(proposal: Proposal, current: Standing, actor: User | None) -> None:
    was = proposal.status
    if current.objections:
        status = Status.CHANGES_REQUESTED
    else:
        status = Status.PENDING if current.missing else Status.APPROVED
    if status == was:
        return
    proposal.move_to(status)
    proposal.cached_standing = current
    if status == Status.APPROVED:
        record(
            "proposal.approved",
            actor,
            f"Approved: {proposal.title}",
            subject=proposal,
            digest=proposal.review_digest,
            approved_by=current.approvers,
            rule=current.rule,
        )
        proposal.specific.status = status
        kind_of(proposal).approved(proposal.specific, actor)
    elif was == Status.APPROVED:
        reasons = " ".join(item.message for item in current.missing)
        record("proposal.lapsed", actor, f"No longer approved: {proposal.title}. {reasons}", subject=proposal)
    elif was == Status.CHANGES_REQUESTED and actor is None:
        record(
            "proposal.reopened", None, f"No request for changes stands any more: {proposal}", subject=proposal
        )
