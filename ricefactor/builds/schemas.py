"""Builds as the API, the command line and MCP show them."""

import re
from typing import Any, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, model_validator

from recipes import RecipeReport
from ricefactor.approvals.schemas import ProposalOut, describe
from ricefactor.builds.models import Build
from ricefactor.lib.home import site_url
from ricefactor.lib.schemas import ErrorDetail


class BuildIn(BaseModel):
    repo: str
    path: str | None = Field(
        None, description="A recipe's folder, or a folder of recipes, inside the repository."
    )
    task: str | None = Field(None, description="In place of `path`: what an agent is to do, in words.")
    agent: str | None = Field(None, description="The name of an agent that an admin has added.")
    force: bool = Field(default=False, description="Also build recipes that have not changed.")

    @model_validator(mode="before")
    @classmethod
    def _no_command(cls, data: Any) -> Any:
        keys = data if isinstance(data, dict) else ()
        if chosen := [key for key in keys if key != "agent" and re.search("agent|sandbox|host", key.lower())]:
            raise ValueError(f"{chosen[0]} can be chosen only on the server's own command line")
        return data

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.path is None) == (self.task is None):
            raise ValueError("give either path or task")
        return self


class AgentChoice(BaseModel):
    agent: str = Field("", description="A named agent; by default the only one.")


class MessageIn(BaseModel):
    text: str


class HostIn(BaseModel):
    host: str = Field(description="One of the task's `refused_hosts`.")


class RefusedHostOut(BaseModel):
    host: str
    allowed_by: str | None = Field(description="Who has since allowed it for this task.")


class AgentOut(BaseModel):
    """A named agent, without its key."""

    model_config = ConfigDict(from_attributes=True)

    name: str
    preset: str
    command: str
    model_name: str
    model_url: str
    hosts: list[str]
    own_sign_in: bool
    provider_tools: list[str]
    only_challenges: bool
    own_keys_only: bool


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
    task: str
    issue_text: str = Field(description="The issues that the task is about, as its agent was given them.")
    recipes: list[RecipeReport]
    error: ErrorDetail | None
    agent: str
    cost_usd: float
    uses_own_key: bool = Field(description="Whether the own key of the person who asked for it pays.")
    waiting_reason: str = Field(description="Why it cannot start as things are, such as a used-up budget.")
    refused_hosts: list[RefusedHostOut] = Field(description="What a task's agent was stopped from reaching.")
    url: str


@describe.register
def describe_build(build: Build) -> BuildOut:
    """A build with each recipe's evidence."""
    failure = build.failure
    return BuildOut(
        **dict(BuildSummaryOut.of_build(build)),
        task=build.task,
        issue_text=build.issue_text,
        recipes=build.reports,
        error=ErrorDetail(code=failure[0], message=failure[1]) if failure else None,
        agent=build.agent,
        cost_usd=build.cost_usd,
        uses_own_key=build.uses_own_key,
        waiting_reason=build.waiting_reason,
        refused_hosts=[
            RefusedHostOut(host=host, allowed_by=person)
            for host, person in build.refused_hosts.values_list("host", "allowed_by__username")
        ],
        url=site_url(build.get_absolute_url()),
    )
