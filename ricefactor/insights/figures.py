"""Adding up the rows of a scope into the figures of Insights."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.db.models import BooleanField, ExpressionWrapper, F

from ricefactor.approvals.turns.models import Party
from ricefactor.insights import catches, queries, rows, schemas
from ricefactor.insights.scope import Scope

K = TypeVar("K")

FLAKIEST_SHOWN = 10
COSTLIEST_SHOWN = 5
#: The parties whose waits are also added up for each person.
_PEOPLE = (Party.REVIEWER, Party.ANSWER)


class _Item(NamedTuple):
    """A change with the figures that count it, or a charge with its cost."""

    agent: str
    model: str
    at: datetime
    figures: Sequence[str] = ()
    cost_usd: float | None = None


@dataclass
class _Group:
    """The changes and charges of one agent, model or interval."""

    items: list[_Item] = field(default_factory=list)

    def split(self, key: Callable[[_Item], K]) -> "defaultdict[K, _Group]":
        groups: defaultdict[K, _Group] = defaultdict(_Group)
        for item in self.items:
            groups[key(item)].items.append(item)
        return groups

    def tally(self) -> Counter[str]:
        return Counter(figure for item in self.items for figure in item.figures)

    def counts(self) -> dict[str, Any]:
        """Return the fields of a `Counts`."""
        tally, costs = self.tally(), [item.cost_usd for item in self.items if item.cost_usd is not None]
        landed, with_cost = tally["landed"], tally["landed_with_cost"]
        return {
            **{name: tally[name] for name in queries.FIGURES if name in schemas.Counts.model_fields},
            "share_without_revision": tally["landed_without_revision"] / landed if landed else None,
            "charges": len(costs),
            "cost_usd": rows.dollars(sum(costs)),
            "cost_per_landed_usd": rows.dollars(sum(costs) / with_cost) if costs and with_cost else None,
        }


def compute(scope: Scope) -> schemas.Insights:
    """Work out every figure. The work depends on the period's rows alone."""
    changes = queries.Changes(scope)
    charges = queries.charges(scope).values_list(
        "agent", "model_name", "created_at", "cost_usd", "purpose", "person__username", "is_own_key",
        named=True,
    )  # fmt: skip
    spent = (_Item(each.agent, each.model_name, each.created_at, cost_usd=each.cost_usd) for each in charges)
    everything = _Group([*_counted(changes), *spent])
    tally, by_agent = everything.tally(), everything.split(lambda item: item.agent)
    people = by_agent.pop("", _Group())
    costliest = rows.detailed(changes.all.filter(changes.filter_for("landed_with_cost")))
    return schemas.Insights(
        since=scope.since,
        until=scope.until,
        total=schemas.Counts(**everything.counts()),
        agents=sorted((_agent(name, group) for name, group in by_agent.items()), key=_busiest_first),
        people=schemas.Counts(**people.counts()),
        unit=scope.unit,
        intervals=_intervals(scope, everything),
        caught={name: tally[name] for name in catches.CATCHES},
        unchecked=tally["unchecked"],
        waits=_waits(scope),
        without_waits=tally["without_waits"],
        flaky_tests=_flakiest(changes),
        cost_by_purpose=_spent((each.purpose, each.cost_usd) for each in charges),
        cost_by_person=_spent((each.person__username or "", each.cost_usd) for each in charges),
        own_key_cost_usd=rows.dollars(sum(each.cost_usd for each in charges if each.is_own_key)),
        costliest_landed=[
            rows.change_row(each)
            for each in costliest.order_by(F("cost_usd").desc(), "-created_at")[:COSTLIEST_SHOWN]
        ],
    )


def _counted(changes: queries.Changes) -> list[_Item]:
    """Read each change once, with the answer of every figure's filter."""
    tests = [ExpressionWrapper(changes.filter_for(figure), BooleanField()) for figure in queries.FIGURES]
    found = changes.all.values_list("written_by", "model_name", "created_at", *tests)
    return [
        _Item(agent, model, at, [name for name, holds in zip(queries.FIGURES, answers, strict=True) if holds])
        for agent, model, at, *answers in found
    ]


def _busiest_first(counts: schemas.AgentCounts | schemas.ModelCounts) -> tuple[int, float, str]:
    return -counts.proposed, -counts.cost_usd, counts.name


def _agent(name: str, group: _Group) -> schemas.AgentCounts:
    by_model = group.split(lambda item: item.model)
    models = (schemas.ModelCounts(name=model, **part.counts()) for model, part in by_model.items())
    return schemas.AgentCounts(name=name, models=sorted(models, key=_busiest_first), **group.counts())


def _intervals(scope: Scope, everything: _Group) -> list[schemas.IntervalCounts]:
    intervals = scope.intervals()
    ends = [interval.until for interval in intervals]
    groups = everything.split(lambda item: bisect_right(ends, item.at))
    return [
        schemas.IntervalCounts(since=since, until=until, **groups[number].counts())
        for number, (since, until) in enumerate(intervals)
    ]


def _waits(scope: Scope) -> list[schemas.PartyWaiting]:
    """Add up each proposal's waits first, since one turn can be stored as several rows."""
    by_party: dict[str, dict[UUID, float]] = defaultdict(lambda: defaultdict(float))
    by_person: dict[tuple[str, str], dict[UUID, float]] = defaultdict(lambda: defaultdict(float))
    found = queries.waits(scope).values_list(
        "party", "person__username", "proposal", "started_at", "ended_at"
    )
    for party, person, proposal, started_at, ended_at in found:
        seconds = rows.seconds_waited(started_at, ended_at, scope.now)
        by_party[party][proposal] += seconds
        if party in _PEOPLE:
            by_person[party, person or ""][proposal] += seconds
    people = [
        schemas.PersonWaiting(party=party, person=person, **_lengths(sums))
        for (party, person), sums in by_person.items()
    ]
    people.sort(key=lambda each: (-each.total_seconds, each.person))
    return [
        schemas.PartyWaiting(
            party=party, people=[each for each in people if each.party == party], **_lengths(by_party[party])
        )
        for party in Party.values
        if party in by_party
    ]


def _lengths(sums: dict[UUID, float]) -> dict[str, Any]:
    return {
        "proposals": len(sums),
        "total_seconds": sum(sums.values()),
        "median_seconds": median(sums.values()),
        "longest_seconds": max(sums.values()),
    }


def _flakiest(changes: queries.Changes) -> list[schemas.Flaky]:
    ranked = sorted(catches.flaky_tests(changes.all).items(), key=lambda pair: (-len(pair[1]), pair[0]))
    return [schemas.Flaky(**test._asdict(), changes=len(ids)) for test, ids in ranked[:FLAKIEST_SHOWN]]


def _spent(costs: Iterable[tuple[str, float]]) -> list[schemas.Spent]:
    sums: dict[str, float] = defaultdict(float)
    for name, cost in costs:
        sums[name] += cost
    ranked = sorted(sums.items(), key=lambda pair: (-pair[1], pair[0]))
    return [schemas.Spent(name=name, cost_usd=rows.dollars(cost)) for name, cost in ranked]
