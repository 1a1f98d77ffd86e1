"""The agent loop, which tasks, change recipes, new packages and `impl` all run.

    ask the agent -> screen its step -> collect its work -> run the checks -> send the failures back

A result that would be refused, such as one with a binary file or a stub, goes back as a failed check does.
Each kind of build is a subclass that supplies its prompts, its write limits and its checks.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic

from executor.cheats import changed_files, scan_change
from executor.code.change import Change
from executor.code.errors import ExecutorError
from recipes.agents.answers import Answer, TaskAnswer
from recipes.build.agent_runner import AgentRunner
from recipes.build.left_out import misplaced, over_limits
from recipes.checks.results import CheckRun
from recipes.context import ThreadPool
from recipes.errors import FixableError
from recipes.installing import MAY_FINISH
from recipes.progress import Progress
from recipes.report import Draft, Log, RecipeReport

#: How many characters of a failure or a diff a note for the reviewer quotes.
QUOTED_IN_NOTE = 1500
_REFUSED = "Your result cannot be proposed as it is. Fix this in the clone, and keep the rest of your work."


@dataclass(frozen=True)
class BuildResult:
    """How a build ended. `change` holds all finished work that the repository does not have yet."""

    recipes: list[RecipeReport]
    change: Change | None
    agent: str
    stop_reason: str
    answer: TaskAnswer | None = None  # Only a task has one.

    @property
    def succeeded(self) -> bool:
        """Whether every recipe was built or needed no building."""
        return all(recipe.is_done for recipe in self.recipes)


class AgentLoop(ABC, Generic[Answer]):
    """Has an agent work in a clone until the checks pass. Work that is not accepted raises RefusedError."""

    #: The answer that the roles which write code give.
    answer_type: type[Answer]
    #: The name of the stage in which the checks run, and what a failure message calls them.
    check_stage, checks_are_called = "checks", "tests"

    def __init__(self, progress: Progress) -> None:
        self.progress, self.report, self.context = progress, progress.report, progress.context
        self.config = progress.context.config
        self.agents = AgentRunner(progress)
        self._last_check: tuple[Change, CheckRun] | None = None
        self._asked_for_misplaced = False
        #: The work as it was when the agent last heard that the checks lacked its dependencies.
        self._told_not_installed: Change | None = None

    @abstractmethod
    def set_up(self) -> None:
        """Open the agent's clone, and prepare the checks."""

    @abstractmethod
    def run_stages(self) -> None:
        """Go through the stages of this kind of build, with `write_code` and `make_checks_pass`."""

    @abstractmethod
    def prompt(self, role: str, **values: object) -> str:
        """Return the prompt for a role that writes code. A fix round has `failures` among its values."""

    @abstractmethod
    def run_checks(self) -> CheckRun:
        """Run the checks on the work, in a copy that no agent has touched."""

    def screen(self, role: str, step: Change) -> None:
        """Raise RefusedError if the role may not make this step. By default it may write anywhere."""

    def collect(self) -> None:
        """Take over the code that the agent has just written in the clone."""

    def work(self) -> Change:
        """Return the work so far, as it would be proposed."""
        return self.agents.change

    def code_written(self) -> Change:
        """Return the part of the work that a fix round may change."""
        return self.work()

    def require_acceptable(self, change: Change) -> None:
        """Raise FixableError if this part of the work could not be proposed, whatever the checks say."""
        try:
            self.context.request.require_proposable(change)
        except ExecutorError as error:
            raise FixableError(str(error)) from error

    def screen_passing_code(self) -> None:
        """Raise FixableError if the code passes the checks and is unfinished all the same."""

    def correct_tests(self, run: CheckRun) -> bool:
        """Have failing tests corrected if the fault may be theirs. Return whether they were changed."""
        return False

    def leave_to_reviewer(self, run: CheckRun) -> None:
        """Accept work whose checks fail without its dependencies, which only a person can install."""
        self.progress.note(f"This work has not passed the checks: {run.summary}. {run.not_installed}")

    def build(self) -> Change:
        """Run the whole build of this one unit, and return its change."""
        with self.agents:
            with self.progress.stage("environment"):
                self.set_up()
            self.run_stages()
        return self.work()

    def build_alone(self) -> BuildResult:
        """Run a build that has only this unit. The calling thread passes on its events meanwhile."""

        def attempt() -> Change | None:
            with self.progress.attempt():
                change = self.build()
                self.progress.end("built")
                return change
            return None

        context = self.context
        context.emit(Log("info", f"Agent: {context.agent.label}"))
        with ThreadPool[Change | None](context) as pool:
            pool.start(self.report.name, attempt)
            change = pool.finished()[self.report.name]
        return BuildResult([self.report], change, context.agent_label, context.stop_reason)

    def keep(self, work: Change) -> None:
        """Have the work stored, so that a later run of this build can go on with it."""
        self.report.work_kept = bool(work.files)
        self.context.emit(Draft(work))

    def write_code(self, stage_name: str, role: str, **values: object) -> Answer:
        """Ask the agent for one step, screen it and collect it. Return the agent's answer."""
        before, is_fix = self.work(), role == "test_solver"
        with self.progress.stage(stage_name) as stage:
            answer = self.agents.ask(role, self.prompt(role, **values), self.answer_type, self.screen)
            self.report.fix_rounds += is_fix
            self.collect()
            if is_fix and self.work() == before:
                stage.status, stage.detail = "failed", "the agent changed nothing"
        return answer

    def check(self) -> CheckRun:
        """Return how the work does in the checks. They run again only if it has changed."""
        work = self.work()
        if self._last_check is None or self._last_check[0] != work:
            with self.progress.stage(self.check_stage) as stage:
                run = self.run_checks()
                self.report.gates = list(run.results)
                stage.status, stage.detail = "failed" if run.failed else "passed", run.summary
            self._last_check = work, run
        return self._last_check[1]

    def judge(self) -> CheckRun:
        """Return how the work does in the checks. If it would be refused, that is the one failure."""
        try:
            self._screen_result()
            if not (run := self.check()).failed or run.not_installed:
                self.screen_passing_code()
        except FixableError as refusal:
            with self.progress.stage("refused") as stage:
                stage.status, stage.detail = "failed", str(refusal)
            return CheckRun(failed={"the result": str(refusal)}, refusal=str(refusal))
        return run

    def make_checks_pass(self) -> None:
        """Send failures and refusals back to the agent until there are none, or no fix round is left."""
        limit = self.config.max_test_fix_iterations
        while (run := self.judge()).failed:
            if run.not_installed:
                if self.work() == self._told_not_installed or self.report.fix_rounds >= limit:
                    self.leave_to_reviewer(run)
                    return
                self._told_not_installed = self.work()
            elif self.correct_tests(run):
                continue
            if (number := self.report.fix_rounds + 1) > limit:
                raise self._still_failing(run, limit)
            failures = self._failures_for_agent(run)
            self.write_code(f"fix {number}", "test_solver", failures=failures, round=number, rounds=limit)
        for note in run.notes:
            self.progress.note(note)

    def _failures_for_agent(self, run: CheckRun) -> str:
        """The checks do not see what was left out, such as a package that was installed and not declared."""
        if run.refusal:
            return f"{_REFUSED}\n\n{run.refusal}"
        advice = [f"{run.not_installed} {MAY_FINISH}"] if run.not_installed else self.agents.left_out.notes
        return "\n\n".join([run.feedback, *advice])

    def _screen_result(self) -> None:
        """The agent is asked only once about a stash or a branch, since it may have left that on purpose."""
        if too_large := over_limits(self.agents.clone):
            raise FixableError(too_large)
        may_ask = self.report.fix_rounds < self.config.max_test_fix_iterations
        if may_ask and not self._asked_for_misplaced and (request := misplaced(self.agents.clone)):
            self._asked_for_misplaced = True
            raise FixableError(request)
        self.require_acceptable(self.code_written())

    def _still_failing(self, run: CheckRun, rounds: int) -> FixableError:
        attempts = self.progress.attempts(rounds)
        if run.refusal:
            return FixableError(f"The result is still refused after {attempts}. {run.refusal}")
        if run.held_out:
            self.progress.note(f"The held-out tests that fail: {run.details[:QUOTED_IN_NOTE]}")
        stubs = [each for each in scan_change(changed_files(self.agents.change)) if each.kind == "stub"]
        remark = f" Stubs remain, such as {stubs[0]}." if stubs else ""
        return FixableError(
            f"The {self.checks_are_called} still fail after {attempts}: {run.summary}.{remark}"
        )
