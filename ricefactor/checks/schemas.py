"""Checks and walkthroughs as the API and the command line take and show them."""

from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from ricefactor.artifacts.models import Artifact
from ricefactor.checks.models import Comparison, Consent, Environment
from ricefactor.checks.reports import Report
from ricefactor.checks.results import results_of
from ricefactor.repos.models import Repository


class _FromRow(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class CheckDefinition(_FromRow):
    name: str
    command: str = Field(description="A shell command; exit status 0 passes.")
    required: bool = True
    timeout: int = Field(600, description="Seconds.")


class WalkthroughDefinition(_FromRow):
    name: str
    plan: dict[str, Any] = Field(description="A BrowserPlan, or its payload.")


class EnvironmentSettings(_FromRow):
    """Fields that are left out keep their value."""

    setup_command: str = ""
    setup_inputs: str = Field("", description="One glob a line.")
    serve_command: str = ""
    memory_mb: int = 4096
    allow_unsandboxed: bool = False


class RepositoryChecks(BaseModel):
    checks: list[CheckDefinition]
    walkthroughs: list[WalkthroughDefinition]
    environment: EnvironmentSettings

    @classmethod
    def of(cls, repository: Repository) -> "RepositoryChecks":
        """Everything that the repository tries a proposal with."""
        rows = {"checks": list(repository.checks.all()), "walkthroughs": list(repository.walkthroughs.all())}
        return cls.model_validate({**rows, "environment": Environment.of(repository)})


class OverrideIn(BaseModel):
    digest: str
    name: str
    reason: str


class ConsentIn(BaseModel):
    digest: str
    kind: Consent.Kind


class TrialOut(_FromRow):
    name: str
    status: str
    output: str
    error_code: str
    tree: str
    sandboxed: bool
    run_id: UUID | None = Field(description="The run whose log it wrote.")


class CheckResultOut(TrialOut):
    command: str
    required: bool
    seconds: float | None
    fails_on_base: bool
    override_reason: str


class ComparisonOut(TrialOut):
    id: int
    report: Report


def comparisons_of(artifact: Artifact) -> list[Comparison]:
    """The walkthroughs' outcomes on the current digest."""
    return list(
        artifact.comparisons.filter(digest__in=artifact.tried_digests(), current=True).order_by("name")
    )


class Proof(BaseModel):
    digest: str
    checks: list[CheckResultOut]
    comparisons: list[ComparisonOut]

    @classmethod
    def of(cls, artifact: Artifact) -> "Proof":
        """All that trying the artifact's current digest has shown."""
        artifact.refresh_from_db()
        return cls.model_validate(
            {
                "digest": artifact.digest,
                "checks": results_of(artifact),
                "comparisons": comparisons_of(artifact),
            }
        )
