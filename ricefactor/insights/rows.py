"""The lists behind the figures. The page and the API take the same parameters."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact
from pydantic import AfterValidator, BaseModel, Field

from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals.models import Proposal
from ricefactor.approvals.turns.models import HELP, Party, Wait
from ricefactor.insights import catches, queries
from ricefactor.insights.schemas import ChangeRow, ChargeRow, WaitRow
from ricefactor.insights.scope import Scope
from ricefactor.spending.models import Charge

Text = Annotated[str, AfterValidator(storable)]
Figure = StrEnum("Figure", list(queries.FIGURES))  # type: ignore[misc]


class ScopeQuery(BaseModel):
    repo: Text = Field("", description="By default, all that you may see.")
    since: Text = Field("", description="A date or an ISO 8601 time. By default, the period is 30 days.")
    until: Text = Field("", description="The last date, or the time before which the period ends.")

    def scope(self, user: User) -> Scope:
        """Return what these parameters cover for the user."""
        return Scope.read(user, self.repo, self.since, self.until)


class AgentQuery(ScopeQuery):
    agent: Text | None = Field(None, description="An agent's name. Empty selects the rows that name none.")
    model: Text | None = Field(None, description="A model's name. Empty selects the rows that name none.")


class ChangeQuery(AgentQuery):
    figure: Figure = Figure("proposed")
    check: Text = Field("", description="With `test`: the changes on which this check's test was flaky.")
    test: Text | None = None

    def rows(self, scope: Scope) -> QuerySet[Proposal]:
        """Return the changes that the figure counts."""
        changes = queries.Changes(scope)
        rows = changes.all.filter(
            changes.filter_for(self.figure), _given(written_by=self.agent, model_name=self.model)
        )
        if self.test is not None:
            flaky = catches.flaky_tests(changes.all).items()
            found = (ids for key, ids in flaky if key.test == self.test and self.check in ("", key.check))
            rows = rows.filter(pk__in=[pk for ids in found for pk in ids])
        return rows


class WaitQuery(ScopeQuery):
    party: Party | None = None
    person: Text | None = Field(None, description="A user's name. Empty selects the rows that name none.")

    def rows(self, scope: Scope) -> QuerySet[Wait]:
        """Return the waits that the figure adds up."""
        rows = queries.waits(scope).filter(_given(party=self.party), _of_person(self.person))
        return rows.select_related("proposal", "repository", "person")


class ChargeQuery(AgentQuery):
    purpose: Charge.Purpose | None = None
    person: Text | None = Field(None, description="A user's name. Empty selects the rows that name none.")
    own_key: bool | None = None

    def rows(self, scope: Scope) -> QuerySet[Charge]:
        """Return the charges that the figure adds up."""
        given = _given(agent=self.agent, model_name=self.model, purpose=self.purpose, is_own_key=self.own_key)
        rows = queries.charges(scope).filter(given, _of_person(self.person))
        return rows.select_related("proposal", "repository", "person")


def _given(**values: Any) -> Q:
    return Q(**{name: value for name, value in values.items() if value is not None})


def _of_person(name: str | None) -> Q:
    """Compare an expression, so that the database reads the period's rows and not all of the person's."""
    return Q() if name is None else Q(Exact(Coalesce("person__username", Value("")), name))


def detailed(changes: QuerySet[Proposal]) -> QuerySet[Proposal]:
    """Load all that `change_row` shows."""
    return queries.with_cost(changes).select_related("repository", "author")


def dollars(amount: float) -> float:
    """Round away the error of adding floats."""
    return round(amount, 6)


def seconds_waited(started_at: datetime, ended_at: datetime | None, now: datetime) -> float:
    """Return the length of a wait. One that goes on counts until now."""
    return max(((ended_at or now) - started_at).total_seconds(), 0)


def change_row(change: Proposal) -> ChangeRow:
    """Describe one of the `detailed` changes."""
    cost = vars(change)["cost_usd"]
    return ChangeRow(
        id=change.pk,
        title=change.title,
        repo=str(change.repository),
        status=change.status,
        author=change.author_name,
        model=change.model_name or None,
        requested_by=_name(change.requested_by),
        created_at=change.created_at,
        cost_usd=None if cost is None else dollars(cost),
    )


def wait_row(user: User, wait: Wait, now: datetime) -> WaitRow:
    """Describe a wait as it stands at `now`. An agent sees nothing of another's browser session."""
    is_private = wait.code == HELP and not user.can_review and user.pk != wait.proposal.author_id
    return WaitRow(
        proposal=wait.proposal_id,
        title=wait.proposal.title,
        repo=str(wait.repository),
        party=wait.party,
        verdict=wait.verdict,
        reason="" if is_private else wait.reason,
        person=_name(wait.person),
        started_at=wait.started_at,
        ended_at=wait.ended_at,
        seconds=seconds_waited(wait.started_at, wait.ended_at, now),
    )


def charge_row(charge: Charge) -> ChargeRow:
    """Describe a charge."""
    return ChargeRow(
        proposal=charge.proposal_id,
        title=charge.proposal.title,
        repo=charge.repository.name,
        agent=charge.agent,
        model=charge.model_name or None,
        person=_name(charge.person),
        purpose=charge.purpose,
        is_own_key=charge.is_own_key,
        cost_usd=charge.cost_usd,
        created_at=charge.created_at,
    )


def _name(user: User | None) -> str | None:
    return user.username if user else None
