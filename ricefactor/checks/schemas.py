"""Checks and walkthroughs as the API and the command line take and show them."""

from operator import not_
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from executor.checks import Rewrite
from ricefactor.checks.models import BranchFile, Check, Consent, Environment, Walkthrough
from ricefactor.checks.planting_report import Mutants
from ricefactor.checks.reports import Report, Verdict
from ricefactor.checks.suite_report import Tests
from ricefactor.repos.models import Repository


class _FromRow(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class CheckDefinition(_FromRow):
    name: str
    command: str = Field(description="A shell command; exit status 0 passes.")
    select: str = Field("", exclude_if=not_, description="Runs only the test files put in for `{files}`.")
    required: bool = True
    timeout: int = Field(600, description="Seconds.")
    junit: str = Field("", exclude_if=not_, description="The JUnit XML that it writes: a path or a glob.")
    coverage: str = Field("", exclude_if=not_, description="The Cobertura, LCOV or Go report that it writes.")
    fault_budget: int | None = Field(
        None, exclude_if=lambda value: value is None, description="Seconds for planted faults. 0 plants none."
    )


class WalkthroughDefinition(_FromRow):
    name: str
    plan: dict[str, Any] = Field(description="A BrowserPlan, or its payload.")
    required: bool = Field(False, description="Approval waits for it, and is blocked if the app is broken.")


class EnvironmentSettings(_FromRow):
    """Fields that are left out keep their value."""

    setup_command: str = ""
    setup_inputs: str = Field("", description="One glob a line.")
    registries: str = Field("", description="Hosts to install new dependencies from, one a line.")
    serve_command: str = ""
    serve_timeout: int = Field(120, description="Seconds that the app has to start.")
    tools: dict[str, str] = Field({}, description="The version of each program to supply.")
    services: list[str] = Field([], description="Any of `postgresql`, `redis` and `mysql`.")
    env: dict[str, str] = Field({}, description="Variables for the set-up and every command.")
    memory_mb: int = 4096
    allow_unsandboxed: bool = False


class ProjectFileOut(BaseModel):
    error: str = Field(description="Its mistake, if it has one. Its last readable settings then hold.")
    checks: list[str] = Field(description="The names of the checks that come from it.")
    walkthroughs: list[str]
    environment: list[str] = Field(description="The fields to which it gives a value.")


class RepositoryChecks(BaseModel):
    checks: list[CheckDefinition]
    walkthroughs: list[WalkthroughDefinition]
    environment: EnvironmentSettings
    project_file: ProjectFileOut | None = Field(None, description="Null if the usual branch has none.")

    @classmethod
    def of(cls, repository: Repository) -> "RepositoryChecks":
        """Everything that the repository tries a proposal with."""
        rows: dict[str, Any] = {"checks": Check.of(repository), "walkthroughs": Walkthrough.of(repository)}
        environment, error = Environment.of(repository), BranchFile.of(repository).error
        shown = {key: list(each) for key, each in rows.items()} | {"environment": environment}
        if error or environment.from_file is not None:
            names = {key: [row.name for row in each if row.file_id] for key, each in rows.items()}
            file = ProjectFileOut(error=error, environment=sorted(environment.from_file or ()), **names)
            return cls.model_validate({**shown, "project_file": file})
        return cls.model_validate(shown)


class DetectionIn(BaseModel):
    run: str = Field("", description="The id of the run that you read. A later one makes this `STALE`.")


class AdoptionIn(DetectionIn):
    replace: bool = Field(False, description="Replace a set-up, or checks of the same names, that differ.")


class OverrideIn(BaseModel):
    digest: str
    name: str
    reason: str


class ConsentIn(BaseModel):
    digest: str
    kind: Consent.Kind


class TrialOut(_FromRow):
    name: str
    status: str = Field(description="`queued`, `running`, `passed`, or else `failed`.")
    outcome: str = Field(description="`status`, with `not_run` and `overridden` told apart from `failed`.")
    output: str
    error_code: str
    tree: str
    sandboxed: bool
    required: bool
    override_reason: str
    recheck_note: str = Field(
        "", exclude_if=not_, description="Says so if it is from before the branch moved."
    )
    run_id: UUID | None = Field(description="The run whose log it wrote.")


class CheckResultOut(TrialOut):
    command: str
    seconds: float | None
    fails_on_base: bool
    tests: Tests | None = Field(description="Null with no `junit`, and until the proof is whole.")
    is_proving: bool = Field(description="The status is in, and `tests` is to come.")
    flaky: bool = Field(description="Some test failed, and passed on one retry.")
    uncovered: dict[str, list[int]] | None = Field(description="Added lines that no check ran, if known.")
    unmeasured: list[str] = Field(description="Changed source files that every coverage report leaves out.")
    outdated: list[str] = Field(description="Changed files that the set-up depends on, and did not see.")
    problems: list[str] = Field(description="What is not known, such as a report that is missing.")
    mutants: Mutants | None = Field(None, description="Its planted faults. Null unless they were planted.")
    is_planting: bool = Field(False, description="`mutants` is to come.")


class PlantingOut(TrialOut):
    status: str = Field(
        description="`passed` means only that it ran. The faults are in each check's `mutants`."
    )
    outcome: str = Field(
        description="Once it has ended: `caught`, `unnoticed`, `incomplete`, `nothing_to_plant` or `not_run`."
    )


class OldTestRunOut(TrialOut):
    outcome: str = Field(description="Once they ran: `rewritten`, `none_rewritten` or `incomplete`.")
    rewritten: list[str]
    details: list[Rewrite] = Field(description="The first 100, with their old and new expectations.")


class Alteration(BaseModel):
    summary: str
    before: str = ""
    after: str = ""
    weakens: bool = Field(default=False, description="It may let through what the checks now stop.")


class Tried(BaseModel):
    name: str
    passed: bool
    summary: str
    output: str = ""


class FileTrialOut(TrialOut):
    alterations: list[Alteration] = Field(description="What a proposed project file alters.")
    tried: list[Tried] = Field(description="Its new checks and walkthroughs, run with its own settings.")


class ComparisonOut(TrialOut):
    id: int
    verdict: Verdict = Field(description="`same` only if everything was seen and nothing differs.")
    report: Report
