"""What a policy would have approved by itself, had it held for a repository's latest proposals."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from executor.text import counted
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import PathOwners, Policy, Proposal, Status
from ricefactor.approvals.policy import Owners, set_rules
from ricefactor.repos.models import Repository

#: How many of the newest proposals are looked at, and how many revisions of each.
PROPOSALS, _REVISIONS = 100, 20

Outcome = Literal["undone", "rejected", "revised", "changes_requested", "withdrawn", "landed", "open"]
#: In the order in which they are listed: first those that speak against a rule.
_LABELS: dict[Outcome, str] = {
    "undone": "landed and undone",
    "rejected": "rejected",
    "revised": "revised",
    "changes_requested": "sent back",
    "withdrawn": "withdrawn",
    "landed": "landed",
    "open": "still open",
}
_ENDINGS: dict[str, Outcome] = {
    Status.APPLIED: "landed",
    Status.CHANGES_REQUESTED: "changes_requested",
    Status.WITHDRAWN: "withdrawn",
}


class Replayed(BaseModel):
    id: UUID
    title: str
    created_at: datetime
    would_approve: bool
    reason: str = Field(description="Why it would not have approved the latest revision. Empty if it would.")
    outcome: Outcome = Field(
        description="`revised`: it would have approved a revision that was then replaced."
    )

    @property
    def outcome_label(self) -> str:
        """The outcome as it reads in a sentence."""
        return _LABELS[self.outcome]

    @property
    def is_regretted(self) -> bool:
        """Whether someone found fault with it."""
        return self.outcome not in ("landed", "open")


class Preview(BaseModel):
    summary: str
    considered: int
    would_approve: int
    outcomes: dict[Outcome, int] = Field(description="What became of those that it would have approved.")
    proposals: list[Replayed] = Field(description="All that were considered, newest first.")

    @property
    def approved_proposals(self) -> list[Replayed]:
        """Those that it would have approved, starting with the ones that went badly."""
        approved = (each for each in self.proposals if each.would_approve)
        return sorted(approved, key=lambda each: list(_LABELS).index(each.outcome))

    @property
    def other_proposals(self) -> list[Replayed]:
        """Those that it would have left to a person."""
        return [each for each in self.proposals if not each.would_approve]


def preview(actor: User, repository: Repository, owners: Owners | None, rules: Mapping[str, Any]) -> Preview:
    """Try the repository's policy, with these changes, on the evidence that its proposals had at the time."""
    actor.require_admin("preview a policy")
    draft = Policy.of(repository)
    set_rules(draft, rules)
    if owners is not None:
        draft.path_owners = [PathOwners(pattern, [*map(str, people)]) for pattern, people in owners]
    newest = repository.proposals.order_by("-created_at", "-pk")[:PROPOSALS]
    rows = [_replay(proposal.specific, draft) for proposal in newest]
    counts = Counter(row.outcome for row in rows if row.would_approve)
    outcomes = {outcome: counts[outcome] for outcome in _LABELS if counts[outcome]}
    summary = (
        f"It would have approved {counts.total() or 'none'} of the last {counted(len(rows), 'proposal')}"
    )
    if outcomes:
        summary += ": " + ", ".join(f"{count} {_LABELS[outcome]}" for outcome, count in outcomes.items())
    if not draft.auto_approve_paths.strip():
        summary = "Auto-approval is off until it is given paths"
    return Preview(
        summary=f"{summary}." if rows else "This repository has no proposals to try it on yet.",
        considered=len(rows),
        would_approve=counts.total(),
        outcomes=outcomes,
        proposals=rows,
    )


def _replay(proposal: Proposal, policy: Policy) -> Replayed:
    """Put each revision to the gate in turn, up to the first that it would have approved."""
    reason, is_replaced = "It has no diff to approve.", False
    replays = proposal.replays()
    for past in replays[:_REVISIONS]:
        if not (reason := gate.replay(past, policy)):
            is_replaced = past.digest != replays[-1].digest
            break
    outcome: Outcome = "revised" if is_replaced else _ENDINGS.get(proposal.status, "open")
    if proposal.status == Status.REJECTED:
        outcome = "rejected"
    elif proposal.was_undone():
        outcome = "undone"
    return Replayed(
        id=proposal.pk,
        title=proposal.title,
        created_at=proposal.created_at,
        would_approve=not reason,
        reason=reason,
        outcome=outcome,
    )
