"""How far a proposal is from approval: what was decided, what the checks say, and what is missing."""

from dataclasses import dataclass, field
from enum import IntEnum

from django.utils import timezone

from executor.code import matches
from executor.text import counted, lines_of
from ricefactor.approvals.models import Decision, Policy, Proposal


class Blocks(IntEnum):
    """What an unmet requirement prevents. Each level includes those before it."""

    #: Only a person may approve.
    AUTO_APPROVAL = 1
    #: Approvals are recorded, but the proposal stays pending.
    COMPLETION = 2
    #: An attempt to approve is refused.
    APPROVAL = 3


@dataclass(frozen=True)
class Unmet:
    """A requirement that is not met, with a message that says what to do."""

    code: str
    message: str
    blocks: Blocks = Blocks.COMPLETION


@dataclass(frozen=True)
class CheckSummary:
    """One check's outcome for the proposal's current digest."""

    name: str
    status: str
    output: str
    required: bool = True
    fails_on_base: bool = False
    error_code: str = ""
    overridden: bool = False
    #: Why a pass is not a clean one, as the end of a sentence.
    caution: str = ""
    #: The status is in, and what the tests prove is to come.
    is_proving: bool = False
    #: `status`, except that a "failed" which is no verdict on the change is "not_run" or "overridden".
    outcome: str = ""


@dataclass
class Standing:
    """The facts that the gate has read about a proposal. Each requirement in turn adds to `unmet`."""

    proposal: Proposal
    policy: Policy
    # Every decision ever made on the proposal, oldest first.
    decisions: list[Decision]
    checks: list[CheckSummary]
    # The ids of the users who made a decision and still have the right to.
    entitled: set[int]
    unmet: list[Unmet] = field(default_factory=list)

    @property
    def verdicts(self) -> list[Decision]:
        """The latest decision that still counts from each person, and from auto-approval."""
        return list({each.user_id: each for each in self.decisions if self._counts(each)}.values())

    @property
    def objections(self) -> list[Decision]:
        """The requests for changes that still count."""
        return [each for each in self.verdicts if each.verdict == Decision.Verdict.REQUEST_CHANGES]

    @property
    def approvals(self) -> list[Decision]:
        """The approvals that count. An auto-approval counts only while its rule still applies."""
        given = [each for each in self.verdicts if each.verdict == Decision.Verdict.APPROVE]
        barred = self.proposal.author_ids() if given and not self.policy.allow_self_approval else set()
        return [
            each for each in given if (each.user_id not in barred if each.user_id else self.automatic_rule)
        ]

    @property
    def approvers(self) -> list[str]:
        """The names of the people, or of the rule, whose approvals count."""
        return [approval.decider for approval in self.approvals]

    @property
    def missing(self) -> list[Unmet]:
        """The unmet requirements that keep the proposal from being approved."""
        return [item for item in self.unmet if item.blocks >= Blocks.COMPLETION]

    @property
    def rule(self) -> str:
        """The policy rule that the approvals satisfy, for the audit entry."""
        automatic = [approval.rule for approval in self.approvals if approval.rule]
        return automatic[0] if automatic else f"approvers: {self.policy.approvers}"

    @property
    def automatic_rule(self) -> str:
        """The rule that approves this proposal without a person, or "" if none does."""
        policy, globs = self.policy, lines_of(self.policy.auto_approve_paths)
        if not globs or any(item.code != "APPROVALS_MISSING" for item in self.unmet):
            return ""
        size, paths = self.proposal.changed_lines(), self.proposal.touched_paths()
        if size is None or size > policy.auto_approve_max_lines:
            return ""
        if not paths or not all(matches(path, globs) for path in paths):
            return ""
        if policy.auto_approve_needs_checks and not self.checks:
            return ""
        limits = f"{counted(policy.auto_approve_max_lines, 'line')}, {counted(len(self.checks), 'check')}"
        return f"auto-approval: paths {', '.join(globs)[:200]}; at most {limits} passed"

    def _counts(self, decision: Decision) -> bool:
        if decision.voided_at or (decision.user_id and decision.user_id not in self.entitled):
            return False
        if decision.verdict != Decision.Verdict.APPROVE:
            return True
        lifetime = self.policy.expires_after
        expired = lifetime and decision.created_at + lifetime < timezone.now()
        same_terms = decision.terms_version == self.proposal.terms_version
        return same_terms and decision.digest in self.proposal.digests() and not expired
