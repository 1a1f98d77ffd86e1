"""What a check's reports prove about a change: its tests are compared with the base's."""

from dataclasses import replace
from functools import partial
from itertools import islice

from executor.checks import (
    Outcomes,
    SuiteRun,
    having,
    lost_tests,
    only_tests,
    proving_tests,
    run_suite,
    uncovered_lines,
)
from executor.code import ExecutorError
from executor.text import storable_json
from ricefactor.checks import trials
from ricefactor.checks.baselines import baseline_of
from ricefactor.checks.models import Baseline, Check, CheckResult
from ricefactor.checks.suite_report import Tests
from ricefactor.runs.log import RunLog

_MESSAGES = 100


def mark_uncovered(result: CheckResult, run: SuiteRun, subject: trials.Subject) -> None:
    """Fill in the added lines that no test ran, numbered as in the diff that reviewers see."""
    shown, patterns = result.artifact.revision.change, result.artifact.repo.test_globs
    if run.lines is not None and shown and subject.change:
        result.uncovered, result.unmeasured = storable_json(
            uncovered_lines(shown, subject.change, run.lines, patterns)
        )


def reported(run: SuiteRun) -> Tests:
    """What one run says by itself."""
    outcomes, messages = (run.results.outcomes, run.results.messages) if run.results else ({}, {})
    return Tests(
        ran=len(outcomes) - len(having(outcomes, "skipped")),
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
        elif base.outcomes is not None and (run.results or not run.failure):
            outcomes = run.results.outcomes if run.results else {}
            tests.failed_on_base = [name for name in tests.failed if base.outcomes.get(name) == "failed"]
            # A run that failed may have stopped early, but what it skipped or left out is still unproven.
            tests.lost = lost_tests(base.outcomes, outcomes)
            old_code = _on_old_code(check, subject, base, outcomes, log)
            if old_code is None:
                result.problems.append("On the old code, the change's tests wrote no report.")
            unsteady = {*run.flaky, *base.flaky}
            tests.proving = [name for name in proving_tests(old_code or {}, outcomes) if name not in unsteady]
            tests.compared = old_code is not None
    except ExecutorError as error:
        result.problems.append(f"It could not be run on the old code. {error}")
    result.tests, result.is_proving = tests.model_dump(), False


def _on_old_code(
    check: Check, subject: trials.Subject, base: Baseline, outcomes: Outcomes, log: RunLog
) -> Outcomes | None:
    """The outcomes when only the change's test files are put on the base."""
    tests = only_tests(subject.change, check.repository.test_globs) if subject.change else None
    if not (tests and tests.files):
        on_base: Outcomes | None = base.outcomes
        return on_base
    if tests == subject.change or "passed" not in outcomes.values():
        return outcomes
    log("Running the change's tests on the old code.")
    with trials.workspace(subject, log, tests, check) as space:
        run = run_suite(
            space.past_load_errors(),
            replace(check.suite, coverage=""),
            log=partial(log, level="DEBUG"),
            cancelled=log.cancelled.is_set,
            retry=False,
        )
    return run.results.outcomes if run.results else None
