"""Runs the repository's own checks. Only the failures that a change introduces count against it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from executor.checks.junit import having, lost_tests
from executor.checks.junit_cases import CaseStatus
from executor.checks.registries import HostsRefusedError
from executor.checks.setup import SetupFailedError
from executor.checks.testing import SuiteRun, run_suite
from executor.checks.workspace import open_workspace
from executor.code.change import Change
from executor.dependencies import review_dependencies
from executor.text import counted, name_some
from recipes.changes import NOTHING, combined
from recipes.checks.results import CheckRun
from recipes.installing import not_installed
from recipes.progress import Progress
from recipes.report import CheckResult

#: How many characters from the end of a failed check's output are kept.
_OUTPUT_SHOWN = 6000


class RepositoryChecks:
    """Each check runs in a fresh copy of the repository. `base` is applied before any other change."""

    def __init__(self, progress: Progress, base: Change = NOTHING) -> None:
        self._progress, self._base = progress, base
        self._settings = progress.context.repo_settings
        self._base_runs: dict[str, SuiteRun] = {}

    @property
    def test_checks(self) -> list[str]:
        """The names of the checks that have a test report or, if none has, of all checks."""
        checks = self._settings.checks
        return [name for name, suite in checks.items() if suite.junit] or list(checks)

    def run(
        self,
        change: Change,
        names: Collection[str] | None = None,
        *,
        may_go: Callable[[str], bool] | None = None,
        retry: bool = True,
    ) -> CheckRun:
        """Run the checks with these names, or all of them.

        With `may_go`, a test of the base that no longer runs is a failure, unless `may_go` allows it.
        """
        found, change, project = CheckRun(), combined(self._base, change), self._settings.project
        outdated: Sequence[str] = []
        for name in self._settings.checks if names is None else names:
            try:
                run, outdated = self._run(name, change, retry)
            except SetupFailedError as error:
                self._progress.context.check_stop()
                if not (project.registries and project.setup and project.setup.inputs_among(change.paths)):
                    raise
                return _failed_set_up(error)
            outcomes = run.results.outcomes if run.results else {}
            found.outcomes.update(outcomes)
            found.notes.extend(f"{test} is flaky: it passed only on a retry." for test in run.flaky[:5])
            failed = self._new_failures(name, run, found.notes) if run.failure else {}
            if may_go and not failed:
                lost = [
                    test for test in lost_tests(self._tests_of(name), outcomes, change) if not may_go(test)
                ]
                failed = dict.fromkeys(lost, "It ran before, and is now missing or skipped.")
            passed = f"{counted(len(having(outcomes, 'passed')), 'test')} passed" if run.results else "passed"
            words = f"{name_some(list(failed), 3)} failed" if failed else passed
            words = "it fails only as it does on the base" if run.failure and not failed else words
            output = run.output[-_OUTPUT_SHOWN:] if failed else ""
            found.results.append(CheckResult(name=name, passed=not failed, summary=words, output=output))
            found.failed.update(failed)
        outdated = outdated if project.setup else review_dependencies(change).paths
        return replace(found, not_installed=not_installed(project, outdated)) if outdated else found

    def base_outcomes(self) -> dict[str, CaseStatus]:
        """Return each test's outcome before the work."""
        return {test: outcome for name in self.test_checks for test, outcome in self._tests_of(name).items()}

    def _tests_of(self, name: str) -> dict[str, CaseStatus]:
        """Return the outcomes that one check reports on the base."""
        report = self._base_run(name).results if self._settings.checks[name].junit else None
        return dict(report.outcomes) if report else {}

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
        if name not in self._base_runs:
            self._base_runs[name] = self._run(name, self._base, retry=True)[0]
        return self._base_runs[name]

    def _run(self, name: str, change: Change, retry: bool) -> tuple[SuiteRun, Sequence[str]]:
        """Run one check, and also return the changed files that its set-up has not seen.

        Its output is not logged, since it may show held-out tests.
        """
        settings, progress, stopped = self._settings, self._progress, self._progress.context.is_stopped
        with open_workspace(
            settings.project, change, log=progress.say, cancelled=stopped, reports=settings.reports
        ) as space:
            suite = replace(settings.checks[name], coverage="")
            run = run_suite(
                space.past_load_errors(), suite, log=lambda _: None, cancelled=stopped, retry=retry
            )
        progress.report.gate_seconds += run.process.seconds
        progress.context.check_stop()
        return run, space.outdated


def _failed_set_up(error: SetupFailedError) -> CheckRun:
    """Return the failure of a set-up that was made from the work's own manifests."""
    summary = str(error).partition("\n")[0]
    result = CheckResult(name="set-up", passed=False, summary=summary, output=str(error))
    advice = f"{summary} A reviewer can install its dependencies on the proposal's page."
    needs_person = isinstance(error, HostsRefusedError)
    return CheckRun([result], failed={"the set-up": str(error)}, not_installed=advice if needs_person else "")
