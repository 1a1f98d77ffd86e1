"""Reading a repository's policy against a proposal. Nothing here changes anything."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.dispatch import Signal
from django.utils import timezone

from executor.code.globs import matches
from ricefactor import quick
from ricefactor.accounts.models import User
from ricefactor.approvals import signals
from ricefactor.approvals.models import Decision, Policy, Proposal
from ricefactor.approvals.signals import Blocks, CheckSummary, Unmet
from ricefactor.text import counted


@dataclass(frozen=True)
class Standing:
    """How far a proposal is from approval."""

    policy: Policy
    #: The approvals that count: of the current digest, unexpired, one for each person.
    approvals: list[Decision]
    unmet: list[Unmet]

    @property
    def missing(self) -> list[Unmet]:
        """What keeps it from being approved."""
        return [item for item in self.unmet if item.blocks >= Blocks.COMPLETION]

    @property
    def approvers(self) -> list[str]:
        """Who approved."""
        return [approval.decider for approval in self.approvals]

    @property
    def rule(self) -> str:
        """The rule under which those approvals suffice."""
        automatic = [approval.rule for approval in self.approvals if approval.rule]
        return automatic[0] if automatic else f"approvers: {self.policy.approvers}"


def policy_of(proposal: Proposal) -> Policy:
    """The policy of the proposal's repository, or the defaults."""
    stored = proposal.repository_id and quick.first(Policy, repository=proposal.repository_id)
    return stored or Policy()


def decisions_on(proposal: Proposal) -> list[Decision]:
    """Every decision ever made on the proposal, oldest first."""
    return [quick.load(decision, "user") for decision in quick.select(Decision, proposal=proposal.pk)]


def checks_of(proposal: Proposal) -> list[CheckSummary]:
    """The checks on the proposal's current digest."""
    return _gather(signals.check_results, proposal)


def standing(proposal: Proposal) -> Standing:
    """Weigh the decisions on a proposal against the policy as it is now."""
    policy = policy_of(proposal)
    latest = {decision.user_id: decision for decision in _current_decisions(proposal, policy)}
    barred = set() if policy.allow_self_approval else proposal.specific.author_ids()
    approvals = [
        decision
        for user_id, decision in latest.items()
        if decision.verdict == Decision.Verdict.APPROVE and user_id not in barred
    ]
    unmet: list[Unmet] = _gather(signals.requirements, proposal)
    unmet += [
        Unmet("CHANGES_REQUESTED", f"{decision.user} requested changes, and has not approved since.")
        for decision in latest.values()
        if decision.verdict == Decision.Verdict.REQUEST_CHANGES
    ]
    people = {approval.user for approval in approvals if approval.user}
    unmet += _missing_reviewers(proposal, policy, people)
    if any(approval.rule for approval in approvals) and not _automatic_rule(proposal, policy, unmet):
        approvals = [approval for approval in approvals if approval.user]
    if len(people) == len(approvals) < policy.approvers:
        needed = counted(policy.approvers - len(people), "more approval" if people else "approval")
        whose = " from someone other than its author" if barred else ""
        unmet.append(Unmet("APPROVALS_MISSING", f"It needs {needed}{whose}."))
    return Standing(policy, approvals, unmet)


def automatic_rule(proposal: Proposal, current: Standing) -> str:
    """The rule that approves this proposal without a person, or "" if none does."""
    others = [item for item in current.unmet if item.code != "APPROVALS_MISSING"]
    return _automatic_rule(proposal, current.policy, others)


def _automatic_rule(proposal: Proposal, policy: Policy, unmet: list[Unmet]) -> str:
    globs = [line.strip() for line in policy.auto_approve_paths.splitlines() if line.strip()]
    if not globs or unmet:
        return ""
    size, paths = proposal.specific.changed_lines(), proposal.specific.touched_paths()
    if size is None or size > policy.auto_approve_max_lines:
        return ""
    if not paths or not all(matches(path, globs) for path in paths):
        return ""
    checks = checks_of(proposal)
    if any(check.status != "passed" for check in checks) or (policy.auto_approve_needs_checks and not checks):
        return ""
    limits = (
        f"at most {counted(policy.auto_approve_max_lines, 'line')}, {counted(len(checks), 'check')} passed"
    )
    return f"auto-approval: paths {', '.join(globs)[:200]}; {limits}"


def _gather(signal: Signal, proposal: Proposal) -> list[Any]:
    answers: list[tuple[object, Any]] = list(signal.send(Proposal, proposal=proposal))
    return [item for _, items in answers for item in items]


def _current_decisions(proposal: Proposal, policy: Policy) -> Iterator[Decision]:
    for decision in decisions_on(proposal):
        if decision.voided_at or decision.digest != proposal.digest:
            continue
        expired = policy.expires_after and decision.created_at + policy.expires_after < timezone.now()
        if decision.user and not decision.user.is_active:
            continue
        if not (expired and decision.verdict == Decision.Verdict.APPROVE):
            yield decision


def _missing_reviewers(proposal: Proposal, policy: Policy, people: set[User]) -> Iterator[Unmet]:
    for rule in policy.required_reviewers.prefetch_related("reviewers") if policy.pk else ():
        reviewers = rule.reviewers.all()
        applies = any(matches(path, [rule.pattern]) for path in proposal.specific.touched_paths())
        if applies and people.isdisjoint(reviewers):
            names = " or ".join(sorted(user.username for user in reviewers))
            yield Unmet("REVIEWER_REQUIRED", f"Changes to {rule.pattern} need the approval of {names}.")
