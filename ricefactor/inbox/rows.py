"""What one row of the inbox shows. A page of rows takes a fixed number of queries."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import F, prefetch_related_objects

from ricefactor.accounts.models import User
from ricefactor.approvals import turns
from ricefactor.approvals.models import FINAL, PROGRESS, Proposal, Status, approved_by
from ricefactor.approvals.turns import Party, Wait
from ricefactor.inbox.opening import unopened

#: The status whose colour and icon a verdict takes: by its code, or else by whose turn it is.
_LOOK_OF_CODE = {
    "READY": "active",
    "QUESTION": "asked_a_question",
    "HELP": "asked_a_question",
    "CHANGES_REQUESTED": "changes_requested",
    "DRAFT": "draft",
    "STALE": "stale",
    "READY_TO_LAND": "approved",
    "LANDING": "running",
}
_LOOK_OF_PARTY: dict[str, str] = {
    Party.REVIEWER: "warning",
    Party.ANSWER: "warning",
    Party.AUTHOR: "failed",
    Party.CHECKS: "running",
    Party.LANDING: "failed",
    Party.BUDGET: "queued",
}


@dataclass(frozen=True)
class Row:
    """A proposal as one person sees it listed. `wait` is None once it waits for nothing."""

    proposal: Proposal
    wait: Wait | None
    must_be_opened: bool
    progress: str
    branch: str | None
    added: int | None
    removed: int | None
    is_approved_by_user: bool

    @property
    def look(self) -> str:
        """The status whose colour and icon the verdict takes."""
        if self.wait is None:
            return self.progress
        return _LOOK_OF_CODE.get(self.wait.code) or _LOOK_OF_PARTY[self.wait.party]

    @property
    def is_undecided(self) -> bool:
        """Whether a decision can still change what becomes of it."""
        if self.proposal.status == Status.APPROVED:
            return bool(self.wait and self.wait.need)
        return self.proposal.status not in (*FINAL, Status.PREPARING)

    @property
    def asked(self) -> list[str]:
        """The names of the people who are asked by name, or else the assignee's."""
        people = list(self.wait.asked.all()) if self.wait else []
        if self.wait and not people and self.proposal.assignee:
            people = [self.proposal.assignee]
        return sorted(person.username for person in people)


def rows_for(user: User, proposals: Sequence[Proposal]) -> list[Row]:
    """Return the rows of these proposals. Separate queries keep joins out of the paging."""
    prefetch_related_objects(proposals, "author", "repository", "assignee")
    waits = turns.open_waits(proposals)
    to_open = unopened(user, proposals, waits)
    facts = Proposal.objects.filter(pk__in=[each.pk for each in proposals]).values(
        "pk",
        progress=PROGRESS,
        branch=F("artifact__branch"),
        added=F("artifact__current__added"),
        removed=F("artifact__current__removed"),
        is_approved_by_user=approved_by(user),
    )
    by_id = {each["pk"]: {name: value for name, value in each.items() if name != "pk"} for each in facts}
    return [Row(each, waits.get(each.pk), each.pk in to_open, **by_id[each.pk]) for each in proposals]  # type: ignore[arg-type]
