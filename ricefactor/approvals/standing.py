"""How far a proposal is from approval: what was decided, what the checks say, and what is missing."""

from dataclasses import dataclass, field
from enum import IntEnum

from django.utils import timezone

from executor.code import matches
from executor.text import counted, lines_of
from ricefactor.approvals.models import Decision, Policy, Proposal


class Blocks(IntEnum):
    """How much an unmet requirement holds up. Each level includes those before it."""

    #: Only a person may approve.
    AUTO_APPROVAL = 1
    #: Approvals are recorded, but the proposal stays pending.
    COMPLETION = 2
    #: An attempt to approve is refused.
    APPROVAL = 3


@dataclass(frozen=True)
class Unmet:
    """Something still missing, in words that say what to do."""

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
    """What the gate has read about a proposal. The requirements fill in `unmet`, one after another."""

    proposal: Proposal
    policy: Policy
    #: Every decision ever made on it, oldest first.
    decisions: list[Decision]
    checks: list[CheckSummary]
    #: The ids of the deciders who may still decide on it.
    entitled: set[int]
    unmet: list[Unmet] = field(default_factory=list)

    @property
    def verdicts(self) -> list[Decision]:
        """The last word of each person who still has a say, and of the policy."""
        return list({each.user_id: each for each in self.decisions if self._counts(each)}.values())

    @property
    def objections(self) -> list[Decision]:
        """The requests for changes that stand."""
        return [each for each in self.verdicts if each.verdict == Decision.Verdict.REQUEST_CHANGES]

    @property
    def approvals(self) -> list[Decision]:
        """The approvals that count. The policy's own counts only while its rule still applies."""
        given = [each for each in self.verdicts if each.verdict == Decision.Verdict.APPROVE]
        barred = self.proposal.author_ids() if given and not self.policy.allow_self_approval else set()
        return [
            each for each in given if (each.user_id not in barred if each.user_id else self.automatic_rule)
        ]

    @property
    def approvers(self) -> list[str]:
        """Who approved."""
        return [approval.decider for approval in self.approvals]

    @property
    def missing(self) -> list[Unmet]:
        """What keeps it from being approved."""
        return [item for item in self.unmet if item.blocks >= Blocks.COMPLETION]

    @property
    def rule(self) -> str:
        """The rule under which the approvals suffice."""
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
