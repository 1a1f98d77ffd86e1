"""A repository's own checks as a build's gates. Only what a change introduces counts against it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from executor.checks.junit import having, lost_tests
from executor.checks.junit_cases import CaseStatus
from executor.checks.testing import SuiteRun, run_suite
from executor.checks.workspace import open_workspace
from executor.code.change import Change
from executor.text import counted
from recipes.agents.prompts import fenced
from recipes.build.progress import Progress
from recipes.errors import summary
from recipes.report import GateResult

_FAILURES_SHOWN = 15
_OUTPUT_SHOWN = 6000


@dataclass
class Judgement:
    """How the checks went. `failed` has a message for each test, or each check that names none."""

    gates: list[GateResult] = field(default_factory=list)
    outcomes: dict[str, CaseStatus] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def problem(self) -> str:
        """One line for a person; empty if all is well."""
        return f"{summary(list(self.failed))} failed" if self.failed else ""

    @property
    def feedback(self) -> str:
        """The failures in full, for the agent that has to fix them."""
        shown = [f"`{name}`:\n\n{fenced(text)}" for name, text in list(self.failed.items())[:_FAILURES_SHOWN]]
        rest = len(self.failed) - len(shown)
        return "\n\n".join([*shown, *([f"{rest} more failed."] if rest else [])])


class RepositoryGates:
    """Each check runs in a fresh copy, and never where an agent has been.

    `base` is what the work starts from.
    """

    def __init__(self, progress: Progress, base: Change | None = None) -> None:
        self._progress, self._job, self._base = progress, progress.job, base
        self._ground = progress.job.ground
        self._on_base: dict[str, SuiteRun] = {}

    @property
    def test_checks(self) -> list[str]:
        """The checks that have a test report or, if none has, all of them."""
        checks = self._ground.checks
        return [name for name, suite in checks.items() if suite.junit] or list(checks)

    def judge(
        self,
        change: Change,
        names: Collection[str] | None = None,
        *,
        may_go: Callable[[str], bool] | None = None,
        retry: bool = True,
    ) -> Judgement:
        """Run the checks with these names, or all. With `may_go`, no other test of the base may be lost."""
        found = Judgement()
        for name in self._ground.checks if names is None else names:
            run = self._run(name, change, retry)
            found.outcomes |= run.results.outcomes if run.results else {}
            found.notes += [f"{test} is flaky: it passed only on a retry." for test in run.flaky[:5]]
            failed = self._new_failures(name, run, found.notes) if run.failure else {}
            if (
                may_go
                and not failed
                and self._ground.checks[name].junit
                and (base := self._base_run(name).results)
            ):
                lost = lost_tests(base.outcomes, run.results.outcomes if run.results else {}, change)
                failed = {
                    test: "It ran before, and is now missing or skipped." for test in lost if not may_go(test)
                }
            passed = counted(len(having(run.results.outcomes, "passed")), "test") if run.results else "it"
            words = f"{summary(list(failed), 3)} failed" if failed else f"{passed} passed"
            words = "it fails only as it does on the base" if run.failure and not failed else words
            output = run.output[-_OUTPUT_SHOWN:] if failed else ""
            found.gates.append(GateResult(name=name, passed=not failed, summary=words, output=output))
            found.failed |= failed
        return found

    def base_outcomes(self) -> dict[str, CaseStatus]:
        """Each test's outcome before the work."""
        reports = (
            self._base_run(name).results for name in self.test_checks if self._ground.checks[name].junit
        )
        return {test: outcome for report in reports if report for test, outcome in report.outcomes.items()}

    def _new_failures(self, name: str, run: SuiteRun, notes: list[str]) -> dict[str, str]:
        base = self._base_run(name)
        if run.results and run.results.messages:
            known = base.results.messages if base.results else {}
            failed = {test: text for test, text in run.results.messages.items() if test not in known}
        elif (
            base.failure
            and run.process.ending == base.process.ending
            and bool(run.results) == bool(base.results)
        ):
            failed = {}
        else:
            failed = {f"the check {name}": f"It {run.failure}.\n\n{run.output[-_OUTPUT_SHOWN:]}"}
        if not failed:
            notes.append(f"The check {name} fails without this change too, so it vouches for less.")
        return failed

    def _base_run(self, name: str) -> SuiteRun:
        if name not in self._on_base:
            self._on_base[name] = self._run(name, self._base, retry=True)
        return self._on_base[name]

    def _run(self, name: str, change: Change | None, retry: bool) -> SuiteRun:
        """Its output is not logged, since it may be that of held-out tests."""
        ground, job = self._ground, self._job
        with open_workspace(
            ground.project, change, log=self._progress.say, cancelled=job.is_stopped, reports=ground.reports
        ) as space:
            suite = replace(ground.checks[name], coverage="")
            run = run_suite(
                space.past_load_errors(), suite, log=lambda _: None, cancelled=job.is_stopped, retry=retry
            )
        self._progress.report.gate_seconds += run.process.seconds
        job.check_stop()
        return run
