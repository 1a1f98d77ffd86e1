"""What a check's reports prove about a change: its tests are compared with the base's."""

from dataclasses import replace
from functools import partial
from itertools import islice

from executor.checks import (
    EditedTests,
    OldTests,
    Outcomes,
    SuiteRun,
    coverage_of,
    having,
    lost_tests,
    only_tests,
    proving_tests,
    run_suite,
)
from executor.code import Change, ExecutorError
from executor.text import counted, storable_json
from ricefactor.checks import trials
from ricefactor.checks.baselines import baseline_of
from ricefactor.checks.models import Baseline, Check, CheckResult
from ricefactor.checks.suite_report import Tests
from ricefactor.runs.log import RunLog

_MESSAGES = 100

#: The log's line before the change's tests run without the rest of it.
ON_OLD_CODE = "Running the change's tests on the old code."


def mark_uncovered(result: CheckResult, run: SuiteRun, subject: trials.Subject) -> None:
    """Fill in the added lines that ran and those that did not, numbered as in the diff that reviewers see."""
    shown, patterns = result.artifact.revision.change, result.artifact.repo.test_globs
    if run.lines is not None and shown and subject.change:
        found = coverage_of(shown, subject.change, run.lines, patterns)
        result.covered, result.uncovered, result.unmeasured = map(storable_json, found)


def reported(run: SuiteRun) -> Tests:
    """What one run says by itself."""
    outcomes, messages = (run.results.outcomes, run.results.messages) if run.results else ({}, {})
    unloaded = run.results.unloaded if run.results else {}
    return Tests(
        ran=len(outcomes) - len(having(outcomes, "skipped")) - len(unloaded),
        unloaded=dict(islice(unloaded.items(), _MESSAGES)),
        failed=having(outcomes, "failed"),
        messages=dict(islice(messages.items(), _MESSAGES)),
        flaky=run.flaky,
    )


def prove(result: CheckResult, run: SuiteRun, check: Check, subject: trials.Subject, log: RunLog) -> None:
    """Fill in `result.tests`, and add to its problems what could not be found out."""
    tests = reported(run)
    try:
        base = baseline_of(check, subject, result.tree, log)
        if base.outcomes is None and run.results:
            result.problems.append("Without the change there is no test report, so nothing was compared.")
        elif base.outcomes is not None:
            outcomes = run.results.outcomes if run.results else {}
            changed = only_tests(subject.change or Change(()), check.repository.test_globs)
            old_tests = OldTests(subject.change or Change(()), check.repository.test_globs, base.outcomes)
            tests.edits_old_tests = old_tests.need_running
            tests.failed_on_base = [name for name in tests.failed if base.outcomes.get(name) == "failed"]
            tests.lost, tests.not_run = _missing(base.outcomes, run, changed)
            if tests.not_run and run.results and not tests.unloaded:
                count = counted(len(tests.not_run), "test")
                result.problems.append(
                    f"Nothing is known of {count}: the run failed, and may have stopped early."
                )
            old_code = _on_old_code(check, subject, changed, base, outcomes, log)
            if old_code is None:
                result.problems.append("On the old code, the change's tests wrote no report.")
            unsteady = {*run.flaky, *base.flaky}
            proving = _proving(old_code or {}, outcomes, base.outcomes, changed)
            tests.proving = [name for name in proving if name not in unsteady]
            # A test inside a source file never ran on the old code, so we cannot say that none proves it.
            untried = not tests.proving and set(having(outcomes, "passed")) - {
                *(old_code or ()),
                *base.outcomes,
            }
            is_whole = bool(run.results) and not (tests.not_run or tests.unloaded or untried)
            tests.compared = old_code is not None and is_whole
    except ExecutorError as error:
        result.problems.append(f"It could not be run on the old code. {error}")
    result.tests, result.is_proving = log.masker.json(tests.model_dump()), False


def _missing(base: Outcomes, run: SuiteRun, changed: Change) -> tuple[list[str], list[str]]:
    """Split the base's tests that did not run into those that are lost and those of which nothing is known.

    A run that failed may have stopped early, or been unable to load a file. A test that it leaves out is then
    lost only if the change deletes it.
    """
    outcomes = run.results.outcomes if run.results else {}
    missing = lost_tests(base, outcomes, changed)
    is_complete = not run.failure and (run.results or not run.has_report)
    if is_complete or not missing:
        return missing, []
    edited = EditedTests(changed)
    lost = {name for name in missing if name in outcomes or edited.is_deleted(name)}
    return [name for name in missing if name in lost], [name for name in missing if name not in lost]


def _proving(old_code: Outcomes, outcomes: Outcomes, base: Outcomes, changed: Change) -> list[str]:
    """The tests that pass with the change and fail without it.

    When a file does not load on the old code, its tests that were there already, as they are, prove nothing.
    """
    proving = proving_tests(old_code, outcomes)
    if all(name in old_code for name in proving):
        return proving
    edited = EditedTests(changed)

    def is_old(name: str) -> bool:
        passed_before = base.get(name) == "passed" or (name not in base and edited.is_kept(name))
        return passed_before and not edited.is_written(name)

    repaired = set(proving_tests(base, outcomes))  # These fail on the base as it is.
    return [name for name in proving if name in old_code or name in repaired or not is_old(name)]


def _on_old_code(
    check: Check, subject: trials.Subject, tests: Change, base: Baseline, outcomes: Outcomes, log: RunLog
) -> Outcomes | None:
    """The outcomes when only the change's test files are put on the base."""
    if not tests.files:
        on_base: Outcomes | None = base.outcomes
        return on_base
    if tests == subject.change or "passed" not in outcomes.values():
        return outcomes
    log(ON_OLD_CODE)
    with trials.workspace(subject, log, tests, check) as space:
        run = run_suite(
            space.past_load_errors(),
            replace(check.suite, coverage=""),
            log=partial(log, level="DEBUG"),
            cancelled=log.cancelled.is_set,
            retry=False,
        )
    return run.results.outcomes if run.results else None
