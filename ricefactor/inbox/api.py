"""The API route that decides several proposals at once."""

from typing import Self

from ninja import Router
from pydantic import BaseModel, ConfigDict, Field

from ricefactor.approvals.schemas import ProposalOut
from ricefactor.inbox import bulk
from ricefactor.lib.schemas import ErrorDetail
from ricefactor.web.api import ApiRequest

router = Router(tags=["Inbox"])


class ChoiceIn(BaseModel):
    id: str
    digest: str = Field(description="The digest with which it was listed.")


class DecisionsIn(BaseModel):
    model_config = ConfigDict(extra="forbid")

    action: bulk.Action
    proposals: list[ChoiceIn] = Field(description=f"From 1 to {bulk.MOST_CHOSEN}.")
    reason: str = Field("", description="Required to reject, or to request changes.")
    commit: bool = Field(False, description="For approve_and_land in a folder: also commit.")


class ResultOut(BaseModel):
    id: str
    ok: bool
    message: str
    status: str | None = Field(description="The proposal's status now; null if it was not found.")
    error: ErrorDetail | None

    @classmethod
    def of(cls, result: bulk.Result) -> Self:
        return cls(
            id=result.id,
            ok=not result.error_code,
            message=result.message,
            status=ProposalOut.of(result.proposal).status if result.proposal else None,
            error=ErrorDetail(code=result.error_code, message=result.message) if result.error_code else None,
        )


class DecisionsOut(BaseModel):
    results: list[ResultOut] = Field(description="One for each proposal, in the order of the request.")


@router.post("/proposals/decisions", response=DecisionsOut)
def decide_several(request: ApiRequest, body: DecisionsIn) -> DecisionsOut:
    """Approve, reject or send back several proposals. Each has its own result, so read every `ok`."""
    choices = [bulk.Choice(each.id, each.digest) for each in body.proposals]
    results = bulk.decide(request.auth, body.action, choices, body.reason, commit=body.commit)
    return DecisionsOut(results=[ResultOut.of(result) for result in results])
