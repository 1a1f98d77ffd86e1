"""The figures and their rows, as the API and the page get them."""

from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field


class Counts(BaseModel):
    """The changes that were proposed in the period, and what was spent in it."""

    proposed: int
    landed: int = Field(description="It includes those that were undone later.")
    open: int
    dropped: int = Field(description="Rejected or withdrawn.")
    landed_without_revision: int
    share_without_revision: float | None = Field(description="Of `landed`, from 0 to 1. Null if none landed.")
    undone: int
    caught: int = Field(description="The proof caught something before a person looked.")
    charges: int = Field(description="How many were recorded. With none, the cost is not known.")
    cost_usd: float = Field(description="The sum of the recorded charges.")
    landed_with_cost: int
    cost_per_landed_usd: float | None = Field(description="`cost_usd` divided by `landed_with_cost`.")


class ModelCounts(Counts):
    name: str = Field(description="Empty if the model was not named.")


class AgentCounts(Counts):
    name: str
    models: list[ModelCounts]


class IntervalCounts(Counts):
    since: datetime
    until: datetime = Field(description="It is not included.")


class Waiting(BaseModel):
    """Time spent waiting. The median and the longest are of each proposal's sum."""

    party: str
    proposals: int
    total_seconds: float
    median_seconds: float
    longest_seconds: float


class PersonWaiting(Waiting):
    person: str = Field(description="Empty if nobody was asked by name, and no person ended the wait.")


class PartyWaiting(Waiting):
    people: list[PersonWaiting] = Field(description="Only where a person was waited for.")


class Flaky(BaseModel):
    repo: str
    check: str
    test: str
    changes: int = Field(description="On how many changes it passed only on a retry.")


class Spent(BaseModel):
    name: str
    cost_usd: float


class ChangeRow(BaseModel):
    id: UUID
    title: str
    repo: str
    status: str
    author: str
    model: str | None
    requested_by: str | None
    created_at: datetime
    cost_usd: float | None = Field(description="All that it cost, also outside the period. Null if unknown.")


class WaitRow(BaseModel):
    proposal: UUID
    title: str
    repo: str | None
    party: str
    verdict: str
    reason: str
    person: str | None
    started_at: datetime
    ended_at: datetime | None
    seconds: float


class ChargeRow(BaseModel):
    proposal: UUID
    title: str
    repo: str
    agent: str
    model: str | None
    person: str | None
    purpose: str
    is_own_key: bool
    cost_usd: float
    created_at: datetime


class Insights(BaseModel):
    since: datetime
    until: datetime | None = Field(description="It is not included. Null if the period has no end.")
    total: Counts
    agents: list[AgentCounts] = Field(description="Those with the most changes first.")
    people: Counts = Field(description="People's own changes, and charges that name no agent.")
    unit: str = Field(description="The length of an interval: day, week, month or year.")
    intervals: list[IntervalCounts]
    caught: dict[str, int] = Field(description="Changes by kind of catch. One change can be in several.")
    unchecked: int = Field(description="The changes on which no check ran.")
    waits: list[PartyWaiting]
    without_waits: int = Field(description="The changes for which no wait was recorded.")
    flaky_tests: list[Flaky] = Field(description="The ten flakiest.")
    cost_by_purpose: list[Spent]
    cost_by_person: list[Spent] = Field(description="An empty name stands for nobody's budget.")
    own_key_cost_usd: float = Field(description="The part of the cost that people's own keys paid for.")
    costliest_landed: list[ChangeRow] = Field(description="The five landed changes that cost most.")
