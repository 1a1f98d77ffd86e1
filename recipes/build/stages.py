"""The stages that a recipe goes through alike, whether it makes a package or changes existing code."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from executor.code.change import Change
from recipes.agents.answers import Review, Validation, Work
from recipes.agents.prompts import bullets, section
from recipes.build.agent_runner import AgentRunner
from recipes.build.brief import Brief
from recipes.errors import BreachError, RefusedError, summary
from recipes.files import Files, unified_diff
from recipes.gates.green import function_of
from recipes.gates.matrix import Facts, compliance_matrix
from recipes.state import Checkpoint

T = TypeVar("T")
NOTHING = Change(())
_ASSERTION_SHOWN = 1500


@dataclass(frozen=True)
class Inputs:
    """What a recipe's build starts from."""

    brief: Brief
    dependency_files: Files
    earlier: Files  # The recipe's last result, if it has one.
    key: str  # Covers all of the above; a checkpoint with another key is of no use.
    checkpoint: Checkpoint | None
    base: Change = NOTHING  # For a change to existing code: what this build has changed before it.


@dataclass(frozen=True)
class Trouble:
    """Why the tests do not pass. `feedback` is for the implementer, who never sees `held_out`."""

    problem: str
    feedback: str
    held_out: str = ""


class Stages(ABC):
    """Each stage raises RefusedError if the work is not good enough."""

    def __init__(self, agents: AgentRunner, inputs: Inputs) -> None:
        self.agents, self.inputs = agents, inputs
        self.brief = replace(inputs.brief, shared_at=agents.share(inputs.brief.recipe.documents))
        self.config, self.progress, self.report = inputs.brief.config, agents.progress, agents.progress.report
        self._held_out_checked = False

    @abstractmethod
    def _test(self) -> Trouble | None:
        """Run the tests, unless they have run on this very code."""

    @abstractmethod
    def _write_code(self, role: str, **values: object) -> Work:
        """Have a role change the code."""

    @abstractmethod
    def _rewrite_held_out(self, failures: str) -> tuple[Files, Files, Work]:
        """Let their writer mend the held-out tests. Returns them before and after, and the answer."""

    @abstractmethod
    def _screen_code(self) -> None:
        """Look for stubs and tricks in code that passes."""

    @abstractmethod
    def _failing_checks(self) -> str:
        """The part of a prompt that lists the gates which fail."""

    @abstractmethod
    def _code(self) -> str:
        """The code, or where to find it, for a prompt."""

    @abstractmethod
    def _mark(self) -> Callable[[], None]:
        """Returns a function that puts the code back as it is now."""

    def _stubs(self) -> str:
        """A remark on unfinished code, for a build that ends with failing tests."""
        return ""

    def _repairing(self, write: Callable[[str], T]) -> T:
        """Tests that are refused go back to their writer with the finding, a few times."""
        finding = self.brief.refusal
        for attempt in range(self.config.max_test_repairs + 1):
            try:
                return write(section("Your last tests were refused; mend this", finding))
            except RefusedError as refusal:
                if isinstance(refusal, BreachError) or attempt == self.config.max_test_repairs:
                    raise
                finding = str(refusal)
                self.progress.say(f"{finding} They go back to their writer.")
        raise AssertionError

    def _make_tests_pass(self) -> None:
        limit = self.config.max_test_fix_iterations
        while trouble := self._test():
            if trouble.held_out and not self._held_out_checked and self._check_held_out(trouble.held_out):
                continue
            if self.report.fix_rounds >= limit:
                if trouble.held_out:
                    self.progress.note(f"The held-out tests that fail: {trouble.held_out[:_ASSERTION_SHOWN]}")
                raise RefusedError(
                    f"The tests still fail after {limit} fix rounds: {trouble.problem}.{self._stubs()}"
                )
            number = self.report.fix_rounds + 1
            with self.progress.stage(f"fix {number}") as stage:
                self._write_code("test_solver", failures=trouble.feedback, round=number, rounds=limit)
                if self._is_tested():
                    stage.status, stage.detail = "failed", "the agent changed nothing"
        self._screen_code()

    @abstractmethod
    def _is_tested(self) -> bool:
        """Whether the tests last ran on this very code."""

    def _check_held_out(self, failures: str) -> bool:
        """The fault may be the test's, which no fix round would mend. Returns whether they were changed."""
        self._held_out_checked = True
        with self.progress.stage("check held-out tests") as stage:
            before, after, work = self._rewrite_held_out(failures)
            stage.detail = "their writer stands by them" if before == after else "their writer corrected them"
        if before != after:
            self.report.flags.append("held_out_test_changed")
            self.progress.note(
                f"{next(iter(after), next(iter(before)))}: held-out tests "
                "failed, and their writer corrected them. "
                f"{work.summary}\n{failures[:_ASSERTION_SHOWN]}\n"
                f"{unified_diff(before, after)[:_ASSERTION_SHOWN]}"
            )
        return before != after

    def _refactor(self) -> None:
        """Tidying is never worth a failure, so one that breaks the tests is undone."""
        if not self.config.refactor or any(stage.name == "refactor" for stage in self.report.stages):
            return
        self._make_tests_pass()
        restore = self._mark()
        with self.progress.stage("refactor") as stage:
            self._write_code("refactorer")
        if self._test():
            restore()
            stage.detail = "undone, since tests failed"

    def _review_until_clean(self) -> None:
        limit, history, bugs = self.config.max_review_iterations, "", list[str]()
        self._refactor()
        while True:
            self._make_tests_pass()
            checks, number = self._failing_checks(), self.report.review_rounds + 1
            with self.progress.stage(f"review {number}") as stage:
                values = {"round": number, "rounds": limit, "checks": checks, "history": history}
                prompt = self.brief.prompt("reviewer", source=self._code(), **values)
                issues = self.agents.ask("reviewer", prompt, Review).issues
                critical = [str(issue) for issue in issues if issue.severity == "critical"]
                self.report.suggestions = [str(issue) for issue in issues if issue.severity != "critical"]
                self.report.review_rounds = number
                stage.status = "failed" if critical else "passed"
                stage.detail = f"{len(critical)} critical, {len(issues) - len(critical)} suggested"
            if not critical:
                break
            if number >= limit:
                raise RefusedError(
                    f"Critical issues remain after {limit} review rounds: {'; '.join(critical)}"
                )
            with self.progress.stage(f"respond {number}"):
                work = self._write_code("review_responder", issues=bullets(critical), checks=checks)
            history = section("The last review, and the response", f"{bullets(critical)}\n\n{work.summary}")
            bugs += [] if checks else critical
        if bugs:
            self._add_regression_tests(bugs)
            self._make_tests_pass()
            self._failing_checks()

    def _add_regression_tests(self, issues: list[str]) -> None:
        """A bug that only review found would come back unseen."""
        with self.progress.stage("regression tests") as stage:
            added = self._write_regression_tests(bullets(issues))
            stage.detail = summary(added) if added else "none was written"
        if not added:
            self.progress.note(f"Review found this, and no test covers it: {summary(issues, 3)}")

    @abstractmethod
    def _write_regression_tests(self, issues: str) -> list[str]:
        """Have the tests' writer add to the frozen tests. Returns the files that were added."""

    def _validate(self, facts: Facts) -> None:
        new = [function_of(name) for name in facts.passed_tests if name not in facts.existing_tests]
        existing = [f"and {len(facts.existing_tests)} existing tests, which you may cite as `file::name`"]
        with self.progress.stage("validate") as stage:
            prompt = self.brief.prompt(
                "validator",
                gates=bullets(f"`{gate.name}`: {gate.summary}" for gate in self.report.gates),
                tests=bullets(list(dict.fromkeys(new))[:500] + (existing if facts.existing_tests else [])),
                source=self._code(),
            )
            answer = self.agents.ask("validator", prompt, Validation)
            rows = self.report.matrix = compliance_matrix(
                self.brief.recipe.requirements, answer.requirements, facts
            )
            if unmet := [
                f"{row.id}: {row.problem}" for row in rows if row.level == "MUST" and not row.satisfied
            ]:
                raise RefusedError(f"MUST requirements are not met: {summary(unmet, 10)}.")
            for criterion in answer.unmet_criteria:
                self.progress.note(f"A success criterion may not be met: {criterion}")
            stage.detail = (
                f"{sum(row.satisfied for row in rows)} of {len(rows)} requirements have verified evidence"
            )
