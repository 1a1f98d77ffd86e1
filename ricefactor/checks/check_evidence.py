"""Checks as a kind of evidence. `checking.py` runs them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, permutations
from typing import Any

from executor.text import counted, name_some
from ricefactor.artifacts.models import Artifact
from ricefactor.checks import checking
from ricefactor.checks.evidence import Evidence, kinds
from ricefactor.checks.finding import Finding
from ricefactor.checks.models import Check, CheckResult, OldTestRun
from ricefactor.checks.proven import proven_by
from ricefactor.checks.schemas import CheckResultOut
from ricefactor.checks.suite_report import Tests
from ricefactor.lib.dicts import present
from ricefactor.lib.errors import Refusal
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

#: An agent is shown the messages of this many failed tests, each cut to this many characters.
_MESSAGES, _MESSAGE_LENGTH = 10, 600


class Checks(Evidence[CheckResult]):
    key, noun = "checks", "check"
    model, schema = CheckResult, CheckResultOut
    run_kind, run_title = "check", "Check {}"
    large_fields = ("output",)
    landing_rounds = 3
    run = staticmethod(checking.run_check)
    run_before_landing = staticmethod(checking.run_before_landing)

    def planned(self, artifact: Artifact) -> list[CheckResult]:
        return [check.new_result(artifact) for check in Check.of(artifact.repo, artifact.branch)]

    def execute(self, run: Run, log: RunLog) -> None:
        """A check's run fails when the check does."""
        super().execute(run, log)
        if (result := CheckResult.objects.get(run=run)).status == CheckResult.Status.FAILED:
            raise Refusal(result.error_code, result.output.rpartition("\n")[2])
        log("Passed.")
        _announce_end(run)

    def abandon(self, run: Run) -> None:
        super().abandon(run)
        checking.abandon_proof(run)
        _announce_end(run)

    def retire(self, artifact: Artifact, name: str) -> None:
        super().retire(artifact, name)
        for kind in kinds():
            kind.checks_were_replaced(artifact)

    def findings(self, results: list[CheckResult]) -> list[Finding]:
        return self.findings_among(results, [])

    def findings_among(self, results: list[CheckResult], others: Sequence[Any]) -> list[Finding]:
        old_runs = [each for each in others if isinstance(each, OldTestRun)]
        return [*_of_checks(results), *_of_tests(results, old_runs)]

    def arrange(self, results: list[CheckResult]) -> list[CheckResult]:
        """Drop from each result, in memory, the lines and files that another check covered."""
        ran: dict[str, set[int]] = {}
        for result in results:
            for path, numbers in (result.covered or {}).items():
                ran.setdefault(path, set()).update(numbers)
        # A result that was stored without `covered` tells only which lines it missed.
        for result, other in permutations(results, 2):
            for path, numbers in (result.uncovered or {}).items() if result.covered is None else ():
                ran.setdefault(path, set()).update(set((other.uncovered or {}).get(path, ())) - set(numbers))
        for result in results:
            if result.uncovered:
                left = {
                    path: sorted(set(lines) - ran.get(path, set()))
                    for path, lines in result.uncovered.items()
                }
                result.uncovered = {path: lines for path, lines in left.items() if lines}
            result.unmeasured = [path for path in result.unmeasured if path not in ran]
        return results

    def tell_agent(self, results: list[CheckResult], reply: dict[str, Any]) -> None:
        by_name = {each.name: each for each in results}
        proven = any(each.tests and each.tests["proving"] for each in results)
        for entry in reply["checks"]:
            if result := by_name.get(entry["name"]):
                tests = result.tests and _tests_for_agent(Tests.model_validate(result.tests), proven)
                gaps = ("uncovered", "unmeasured", "problems", "outdated")
                entry |= present(tests=tests, **{key: getattr(result, key) for key in gaps})


def _announce_end(run: Run) -> None:
    artifact = Artifact.objects.get(pk=str(run.subject_id))
    for kind in kinds():
        kind.check_has_ended(artifact)


def _tests_for_agent(tests: Tests, proven: bool) -> dict[str, Any]:
    note = "No test proves the change." if tests.compared and not proven else ""
    return present(
        **tests.model_dump(exclude={"messages", "compared", "unloaded", "not_run", "edits_old_tests"}),
        messages={name: text[:_MESSAGE_LENGTH] for name, text in islice(tests.messages.items(), _MESSAGES)},
        unloaded=list(tests.unloaded),
        not_run=len(tests.not_run) or None,
        note="The tests could not be loaded." if tests.unloaded else note,
    )


def _of_checks(results: list[CheckResult]) -> Iterator[Finding]:
    def names(wanted: Sequence[CheckResult]) -> str:
        return name_some([each.name for each in wanted])

    failed = [each for each in results if each.outcome == "failed"]
    going = [each for each in results if not each.is_complete]
    flaky = [each for each in results if each.flaky]
    problems = [problem for each in results for problem in each.problems]
    if failed:
        tests = [name for each in failed if each.tests for name in each.tests["failed"]]
        known = {name for each in failed if each.tests for name in each.tests["failed_on_base"]}
        on_base = all(each.fails_on_base for each in failed) and known.issuperset(tests)
        base = " (on the base too)" if on_base else ""
        yield Finding(
            "failed", "Checks fail", f"{names(failed)}{base}{': ' if tests else ''}{name_some(tests)}"
        )
    elif going:
        yield Finding("running", "Checking", names(going))
    elif results and all(each.outcome == "passed" and not each.caution for each in results):
        ran = sum(each.tests["ran"] for each in results if each.tests)
        yield Finding("passed", "Checks pass", names(results) + (f" ({counted(ran, 'test')})" if ran else ""))
    if not_run := [each for each in results if each.outcome == "not_run"]:
        reasons = [f"{each.name}: {each.why_not_run}" for each in not_run]
        yield Finding("warning", "Checks not run", name_some(reasons))
    if outdated := list(dict.fromkeys(path for each in results for path in each.outdated)):
        detail = f"The checks ran with the set-up from before the change to {name_some(outdated)}"
        yield Finding("warning", "Old set-up", detail)
    if flaky:
        tests = [name for each in flaky if each.tests for name in each.tests["flaky"]]
        yield Finding("warning", "Flaky", f"Passed only on a retry: {name_some(tests) or names(flaky)}")
    if problems:
        yield Finding("warning", "Proof incomplete", problems[0])


def _of_tests(results: list[CheckResult], old_runs: Sequence[OldTestRun]) -> Iterator[Finding]:
    reports = [Tests.model_validate(each.tests) for each in results if each.tests]
    if unloaded := [name for tests in reports for name in tests.unloaded]:
        count = sum(len(tests.not_run) for tests in reports)
        unknown = f". Nothing is known of {counted(count, 'test')}" if count else ""
        yield Finding("failed", "Tests could not be loaded", f"{name_some(unloaded)}{unknown}")
    if lost := [name for tests in reports for name in tests.lost]:
        yield Finding("failed", f"{counted(len(lost), 'test')} lost", f"No longer run: {name_some(lost)}")
    if any(tests.proving for tests in reports):
        yield proven_by(results, old_runs)
    elif (
        reports
        and all(tests.compared for tests in reports)
        and not any(not each.is_complete or each.why_not_run for each in results)
    ):
        yield Finding("warning", "No test proves it", "No test fails on the old code and passes now.")
    if uncovered := uncovered_by_all(results):
        label = f"{counted(sum(map(len, uncovered.values())), 'line')} untested"
        yield Finding("warning", label, f"No test ran them. They are in {name_some(list(uncovered))}", "diff")
    measured = [each for each in results if each.uncovered is not None]
    if left_out := sorted({path for each in measured for path in each.unmeasured}):
        yield Finding("warning", "Not measured", f"The coverage report leaves out {name_some(left_out)}")


def uncovered_by_all(results: Sequence[CheckResult]) -> dict[str, list[int]]:
    """The added lines that no check ran, from results whose coverage has been pooled."""
    lines: dict[str, set[int]] = defaultdict(set)
    for result in results:
        for path, numbers in (result.uncovered or {}).items():
            lines[path].update(numbers)
    return {path: sorted(numbers) for path, numbers in lines.items()}
