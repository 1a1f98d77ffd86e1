"""How far a proposal is from approval: what was decided, what the checks say, and what is missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from django.utils import timezone

from executor.code import matches
from executor.text import counted, lines_of
from ricefactor.accounts.models import User
from ricefactor.approvals.models import Decision, Policy, Proposal

_LINK_THEM = "An admin can say who is who under People, Forge accounts."
#: The most characters that `Decision.rule` holds.
_RULE_LENGTH = 300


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
    #: Says so if the branch has moved since it ran.
    recheck_note: str = ""


@dataclass(frozen=True)
class ForgeFacts:
    """Who the people around a proposal are on its forge. Each person is the id of a user or of a stand-in."""

    #: Who opened the pull request that we follow. Their approval never counts, wherever they give it.
    opener: int | None = None
    #: The opener's login in lower case, while nobody has said who that is.
    opener_login: str = ""
    #: Who wrote the change that we opened a request for. Their review on the forge never counts.
    proposer: int | None = None
    #: For each stand-in whose account is linked, its user.
    links: Mapping[int, int] = field(default_factory=dict)
    #: The names of the stand-ins who may be one of `unlinked_users`.
    unlinked_accounts: Mapping[int, str] = field(default_factory=dict)
    #: The names of our own people who have no known account on the forge.
    unlinked_users: Mapping[int, str] = field(default_factory=dict)
    #: The person behind each login that a required reviewer's rule names, once the forge has said.
    owners: Mapping[str, int] = field(default_factory=dict)
    #: Why approvals that the forge shows did not become decisions, each as a sentence.
    ignored: Sequence[str] = ()

    def may_be(self, person: int, other: int) -> bool:
        """Return whether two ids may be one person: an unlinked account, and a user without an account."""
        pairs = ((person, other), (other, person))
        return any(
            account in self.unlinked_accounts and user in self.unlinked_users for account, user in pairs
        )


@dataclass
class Standing:
    """The facts that the gate has read about a proposal. Each requirement in turn adds to `unmet`."""

    proposal: Proposal
    policy: Policy
    # Every decision ever made on the proposal, oldest first.
    decisions: list[Decision]
    checks: list[CheckSummary]
    # The ids of the users who made a decision here and still have the right to.
    entitled: set[int]
    forge: ForgeFacts = field(default_factory=ForgeFacts)
    unmet: list[Unmet] = field(default_factory=list)

    @property
    def verdicts(self) -> list[Decision]:
        """The latest decision that still counts from each person, and from auto-approval."""
        # A review on the forge can reach us after a later decision here.
        in_order = sorted(filter(self._counts, self.decisions), key=lambda each: each.created_at)
        return list({each.user_id: each for each in in_order}.values())

    @property
    def objections(self) -> list[Decision]:
        """The requests for changes that still count."""
        return [each for each in self.verdicts if each.verdict == Decision.Verdict.REQUEST_CHANGES]

    @property
    def approvals(self) -> list[Decision]:
        """The approvals that count. An auto-approval counts only while its rule still applies."""
        return [
            each
            for each in self._given
            if (not self._why_not(each, each.user) if each.user else self.automatic_rule)
        ]

    @property
    def headcount(self) -> int:
        """How many different people have surely approved. An unlinked account may be one of our users."""
        people = {approval.user_id for approval in self.approvals}
        accounts, users = people & set(self.forge.unlinked_accounts), people & set(self.forge.unlinked_users)
        return len(people) - min(len(accounts), len(users))

    @property
    def uncounted(self) -> list[str]:
        """Why approvals that people gave add nothing, each as a sentence."""
        reasons = [self._why_not(each, each.user) for each in self._given if each.user]
        if self.headcount < len(self.approvals):
            unlinked = {**self.forge.unlinked_users, **self.forge.unlinked_accounts}
            names = " and ".join(each.decider for each in self.approvals if each.user_id in unlinked)
            reasons.append(f"Among {names}, one person may have approved twice. {_LINK_THEM}")
        return [*filter(None, reasons), *self.forge.ignored]

    def bars(self, user: User) -> bool:
        """Return whether the user is known to be an author whose approval here cannot count."""
        return user.pk in self.barred

    @property
    def barred(self) -> set[int]:
        """The ids of the authors whose approval cannot count."""
        return self._barred_authors | ({self.forge.opener} if self.forge.opener else set())

    @property
    def cannot_add(self) -> set[int]:
        """The ids of those who have approved already, or whose approval cannot count."""
        return self.barred | {each.user_id for each in self._given if each.user_id}

    @property
    def _given(self) -> list[Decision]:
        return [each for each in self.verdicts if each.verdict == Decision.Verdict.APPROVE]

    @cached_property
    def _barred_authors(self) -> set[int]:
        """The authors, if the policy bars self-approval."""
        authors = set() if self.policy.allow_self_approval else self.proposal.author_ids()
        return {self.forge.links.get(author, author) for author in authors}

    def _why_not(self, approval: Decision, user: User) -> str:
        """Return why a person's approval is, or may be, an author's own. Return "" if it counts."""
        forge = self.forge
        if self.bars(user) or (approval.forge_account and user.pk == forge.proposer):
            return f"The approval of {user} does not count, since the change is their own."
        suspects = [author for author in sorted(self._barred_authors) if forge.may_be(user.pk, author)]
        # A name proves nothing, so it can only ever take an approval away.
        if forge.opener and user.pk in forge.unlinked_users and user.username.lower() == forge.opener_login:
            suspects.append(forge.opener)
        if not suspects:
            return ""
        author = {**forge.unlinked_users, **forge.unlinked_accounts}.get(suspects[0], forge.opener_login)
        return f"The approval of {user} does not count yet: they may be the author, {author}. {_LINK_THEM}"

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
        if self.why_not_automatic:
            return ""
        policy, globs = self.policy, ", ".join(lines_of(self.policy.auto_approve_paths))
        limits = f"{counted(policy.auto_approve_max_lines, 'line')}, {counted(len(self.checks), 'check')}"
        rest = ", ".join([f"at most {limits} passed", *policy.required_evidence])
        return f"auto-approval: paths {globs[: min(200, _RULE_LENGTH - 25 - len(rest))]}; {rest}"

    @property
    def why_not_automatic(self) -> str:
        """The first reason why the policy does not approve this proposal by itself, or "" if it does."""
        policy, globs = self.policy, lines_of(self.policy.auto_approve_paths)
        if not globs:
            return "Auto-approval is off."
        size, paths = self.proposal.changed_lines(), self.proposal.touched_paths()
        if size is None or not paths:
            return "It is not a diff."
        if outside := next((path for path in paths if not matches(path, globs)), ""):
            return f"It changes {outside}, which is outside the rule's paths."
        if size > policy.auto_approve_max_lines:
            return f"It changes {counted(size, 'line')}."
        if policy.auto_approve_needs_checks and not self.checks:
            return "No check ran on it."
        return next((item.message for item in self.unmet if item.code != "APPROVALS_MISSING"), "")

    def _counts(self, decision: Decision) -> bool:
        if decision.voided_at or not self._is_entitled(decision):
            return False
        if decision.verdict != Decision.Verdict.APPROVE:
            return True
        lifetime = self.policy.expires_after
        expired = lifetime and decision.created_at + lifetime < timezone.now()
        same_terms = decision.terms_version == self.proposal.terms_version
        return same_terms and decision.digest in self.proposal.digests() and not expired

    def _is_entitled(self, decision: Decision) -> bool:
        """A review needs write access on the forge, which each poll asks about, and no access here."""
        if decision.user and decision.forge_account:
            return decision.user.is_active and decision.user.can_review
        return decision.user_id is None or decision.user_id in self.entitled
