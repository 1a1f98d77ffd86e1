"""Builds as the API, the command line and MCP show them."""

from typing import Any, Self
from uuid import UUID

from pydantic import BaseModel, Field, model_validator

from recipes import RecipeReport
from ricefactor.approvals.schemas import ProposalOut, describe
from ricefactor.builds.models import Build
from ricefactor.lib.home import site_url
from ricefactor.lib.schemas import ErrorDetail


class BuildIn(BaseModel):
    repo: str
    path: str = Field(description="A recipe's folder, or a folder of recipes, inside the repository.")
    force: bool = Field(default=False, description="Also build recipes that have not changed.")

    @model_validator(mode="before")
    @classmethod
    def _no_command(cls, data: Any) -> Any:
        keys = data if isinstance(data, dict) else ()
        if chosen := [key for key in keys if "agent" in key.lower() or "sandbox" in key.lower()]:
            raise ValueError(f"{chosen[0]} can be chosen only on the server's own command line")
        return data


class BuildApproveIn(BaseModel):
    digest: str | None = Field(default=None, description="If given, it has to be the build's digest.")


class BuildRejectIn(BaseModel):
    reason: str = "No reason was given."


class BuildSummaryOut(ProposalOut):
    status: str = Field(description="pending (approval), queued, running, success or failure")
    path: str
    artifact: UUID | None = Field(description="The Diff that holds the result.")
    run: UUID | None = Field(description="The run whose log is the build's.")

    @classmethod
    def of_build(cls, build: Build) -> Self:
        shared = {**dict(ProposalOut.of(build)), "status": build.state}
        return cls(**shared, path=build.path, artifact=build.result_id, run=build.run_id)


class BuildOut(BuildSummaryOut):
    recipes: list[RecipeReport]
    error: ErrorDetail | None
    agent: str
    cost_usd: float
    url: str


@describe.register
def describe_build(build: Build) -> BuildOut:
    """A build with each recipe's evidence."""
    failure = build.failure
    return BuildOut(
        **dict(BuildSummaryOut.of_build(build)),
        recipes=build.reports,
        error=ErrorDetail(code=failure[0], message=failure[1]) if failure else None,
        agent=build.agent,
        cost_usd=build.cost_usd,
        url=site_url(build.get_absolute_url()),
    )
