"""Challenges and findings as the API, `prove` and the command line show them."""

from operator import not_

from pydantic import AliasPath, BaseModel, ConfigDict, Field

from ricefactor.checks.schemas import TrialOut


class DroppedOut(BaseModel):
    claim: str
    test: str
    reason: str = Field(description="Such as `passes`, `flaky` or `cannot_load`.")
    why: str = Field(description="The reason in words.")


class FindingOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: int
    claim: str
    kind: str = Field(description="`regression` or `not_done`.")
    test: str = Field(description="The path of its test file.")
    output: str = Field(description="What the test printed with the change.")
    output_before: str = Field(description="What it printed without the change.")
    source: str = Field(description="The test file's text.")
    quote: str = Field(description="The words of the request that it rests on.")
    state: str = Field(description="`open`, `fixed` or `dismissed`.")
    problem: str = Field("", exclude_if=not_, description="Why its last run showed nothing.")
    dismissal_reason: str = Field("", exclude_if=not_)


class ChallengeOut(TrialOut):
    model_config = ConfigDict(validate_by_name=True)

    status: str = Field(validation_alias="progress", description="`queued`, `running` or `ended`.")
    outcome: str = Field(description="Once it has ended: `found`, `no_finding` or `not_run`.")
    agent: str = Field("", validation_alias=AliasPath("call", "agent"))
    cost_usd: float = Field(0, validation_alias=AliasPath("call", "cost_usd"))
    dropped: list[DroppedOut] = Field([], validation_alias=AliasPath("call", "dropped"))


class DigestIn(BaseModel):
    digest: str


class DismissalIn(DigestIn):
    reason: str
