"""Proposals with their turns, as the API and the command line list them."""

import base64
import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from pydantic import BaseModel, ConfigDict, Field

from ricefactor.accounts.models import User
from ricefactor.approvals.models import Proposal
from ricefactor.approvals.schemas import ProposalOut
from ricefactor.approvals.turns.models import HELP, Party, Wait
from ricefactor.approvals.turns.queries import open_waits
from ricefactor.lib.errors import Invalid


class ListedProposal(ProposalOut):
    """A proposal and what it waits for. Those fields are null once it waits for nothing."""

    assignee: str | None
    waits_for: Party | None = None
    need: str | None = Field(None, description="decision, question, help, stopped or landing.")
    verdict: str | None = Field(None, description="How it stands, in a few words.")
    reason: str | None = Field(None, description="The main reason. For a question, its text.")
    asked: list[str] = Field([], description="Who is asked by name: the assignee, or a path's owners.")
    must_be_opened: str | None = Field(None, description="Why it cannot be decided along with others.")
    agent_waits: bool = False
    waiting_since: datetime | None = None


class AssigneeIn(BaseModel):
    model_config = ConfigDict(extra="forbid")

    assignee: str | None = Field(max_length=150, description="A user's name, or null for nobody.")


def listed(user: User, proposals: Sequence[Proposal]) -> list[ListedProposal]:
    """Return the proposals as this user is shown them in a list."""
    waits = open_waits(proposals)
    return [
        ListedProposal(
            **dict(ProposalOut.of(proposal)),
            assignee=proposal.assignee.username if proposal.assignee else None,
            **(_turn(user, proposal, waits[proposal.pk]) if proposal.pk in waits else {}),
        )
        for proposal in proposals
    ]


def _turn(user: User, proposal: Proposal, wait: Wait) -> dict[str, Any]:
    # An agent sees nothing of another's browser session.
    is_private = wait.code == HELP and not user.can_review and user.pk != proposal.author_id
    return {
        "waits_for": wait.party,
        "need": wait.need or None,
        "verdict": wait.verdict,
        "reason": None if is_private else wait.reason,
        "asked": sorted(person.username for person in wait.asked.all()),
        "must_be_opened": wait.caution or None,
        "agent_waits": wait.agent_waits,
        "waiting_since": wait.started_at,
    }


def page_of_needs(rows: QuerySet[Proposal], cursor: str, limit: int) -> dict[str, Any]:
    """Return one `Page` of rows from `needs`, in their order."""
    if cursor:
        try:
            agent_waits, since, pk = json.loads(base64.urlsafe_b64decode(cursor))
            since = datetime.fromisoformat(since)
            later = Q(waiting_since__gt=since) | Q(waiting_since=since, pk__gt=UUID(str(pk)))
            rows = rows.filter(later | Q(agent_waits=False) if agent_waits else later & Q(agent_waits=False))
        except (ValueError, TypeError, OverflowError):
            raise Invalid("INVALID_REQUEST", "cursor: pass the `next` of an earlier page.") from None
    found: list[Any] = list(rows[: limit + 1])
    if len(found) <= limit:
        return {"items": found, "next": None}
    last = found[limit - 1]
    place = json.dumps([last.agent_waits, last.waiting_since.isoformat(), str(last.pk)])
    return {"items": found[:limit], "next": base64.urlsafe_b64encode(place.encode()).decode()}
