"""The evidence of a build, and the events that report its progress."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from executor.agents.transcript import Activity
from executor.code.change import Change

RecipeStatus = Literal["waiting", "running", "built", "skipped", "failed", "blocked"]


class Stage(BaseModel):
    """One stage of a recipe's build, with its time and how it went."""

    name: str
    status: Literal["running", "passed", "failed"] = "running"
    started: float  # Seconds since the epoch.
    seconds: float = 0
    detail: str = ""


class CheckResult(BaseModel):
    """What one check found."""

    name: str
    passed: bool
    summary: str
    output: str = ""


class Evidence(BaseModel):
    """Something the validator cited. It has a kind if we could verify it, and otherwise a problem."""

    citation: str
    kind: Literal["test", "gate", "line"] | None = None
    problem: str = ""


class MatrixRow(BaseModel):
    """A requirement, and the proof that it is met."""

    id: str
    level: str
    text: str
    satisfied: bool
    evidence: list[Evidence] = []
    problem: str = ""


class MutationSample(BaseModel):
    """How many small faults, put into the code on purpose, the tests noticed."""

    planned: int = 0
    tried: int = 0
    caught: int = 0
    survivors: list[str] = []


class RecipeReport(BaseModel):
    """Everything known about one recipe's build. Fields with "gate" in their name are about its checks."""

    version: Literal[1] = 1
    name: str
    status: RecipeStatus = "waiting"
    error: str | None = None
    reason: str = ""  # Why it is built, or why not.
    dependencies: list[str] = []
    part_of: str | None = None
    parts: list[str] = []
    source_dir: str = ""
    stages: list[Stage] = []
    requirements: int = 0
    visible_tests: int = 0
    held_out_tests: int = 0
    held_out_files: list[str] = []  # Only for a change recipe, which has no `holdout` folder.
    fix_rounds: int = 0
    review_rounds: int = 0
    gates: list[CheckResult] = []
    matrix: list[MatrixRow] = []
    mutation: MutationSample | None = None
    suppressions: list[str] = []
    suggestions: list[str] = []
    notes: list[str] = []
    flags: list[str] = []  # They are copied to the proposal, where they rule out auto-approval.
    work_kept: bool = False  # Whether work is stored that a resumed build goes on with.
    cost_usd: float = 0
    agent_seconds: float = 0
    gate_seconds: float = 0

    @property
    def is_done(self) -> bool:
        """Whether the recipe was built, or needed no building."""
        return self.status in ("built", "skipped")


@dataclass(frozen=True)
class Round:
    """One call of an agent."""

    recipe: str
    role: str
    prompt: str
    answer: str
    diff: str
    seconds: float
    cost_usd: float
    error: str = ""
    model_name: str = ""


@dataclass(frozen=True)
class Log:
    """One line of the build's log."""

    level: Literal["info", "warning", "error"]
    text: str


@dataclass(frozen=True)
class Draft:
    """The work so far of a task or of `impl`. It is stored, so that a later run can go on with it."""

    change: Change


@dataclass(frozen=True)
class Refused:
    """A host that the agent was stopped from reaching."""

    host: str


Event = Log | Round | RecipeReport | Draft | Refused | Activity
OnEvent = Callable[[Event], None]
