"""What is proven about a proposal, and what needs a person's eye.

The inbox, the review page and the terminal all say it in these words.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

from executor.text import counted
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.flags import LOST_TESTS, UNEXAMINED
from ricefactor.checks.models import CheckResult, Comparison
from ricefactor.checks.reports import Tests
from ricefactor.checks.results import comparisons_of, results_of

_NAMED = 3


class Finding(NamedTuple):
    """`status` is passed, failed, warning or running. `anchor` is where the review page has the details."""

    status: str
    label: str
    detail: str
    anchor: str


def verdict_of(artifact: Artifact) -> list[Finding]:
    """The findings about its current revision, the worst first."""
    return findings(artifact.revision.flags, results_of(artifact), comparisons_of(artifact))


def verdicts_of(ids: Sequence[UUID]) -> dict[UUID, list[Finding]]:
    """`verdict_of` for a page of a list, in three queries."""
    rows = Artifact.objects.filter(pk__in=ids).select_related("current")
    artifacts = {
        each.pk: each for each in rows.only("digest", "current__flags", "current__merged", "current__same_as")
    }
    results, comparisons = defaultdict(list), defaultdict(list)
    for result in CheckResult.objects.filter(artifact__in=artifacts, current=True).defer("output"):
        if result.digest in artifacts[result.artifact_id].tried_digests():
            results[result.artifact_id].append(result)
    for comparison in Comparison.objects.filter(artifact__in=artifacts, current=True):
        if comparison.digest in artifacts[comparison.artifact_id].tried_digests():
            comparisons[comparison.artifact_id].append(comparison)
    return {pk: findings(each.revision.flags, results[pk], comparisons[pk]) for pk, each in artifacts.items()}


def findings(flags: list[str], results: list[CheckResult], comparisons: list[Comparison]) -> list[Finding]:
    """What these flags, results and comparisons come to, the worst first."""
    found = [*_of_flags(flags), *_of_checks(results), *_of_tests(results), *_of_pages(comparisons)]
    return sorted(found, key=lambda each: ("failed", "warning", "running", "passed").index(each.status))


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def _of_flags(flags: list[str]) -> Iterator[Finding]:
    if UNEXAMINED in flags:
        yield Finding("running", "Examining", "The diff is being read for weakened tests.", "notices")
    if kinds := [flag.replace("_", " ") for flag in flags if flag not in (UNEXAMINED, LOST_TESTS)]:
        yield Finding("warning", "Flagged", _some(kinds).capitalize(), "notices")


def _of_checks(results: list[CheckResult]) -> Iterator[Finding]:
    def names(wanted: Sequence[CheckResult]) -> str:
        return _some([each.name for each in wanted])

    failed = [each for each in results if each.status == "failed"]
    going = [each for each in results if each.is_active or each.is_proving]
    flaky = [each for each in results if each.flaky]
    problems = [problem for each in results for problem in each.problems]
    if failed:
        tests = [name for each in failed if each.tests for name in each.tests["failed"]]
        base = " (on the base too)" if all(each.fails_on_base for each in failed) else ""
        yield Finding(
            "failed", "Checks fail", f"{names(failed)}{base}{': ' if tests else ''}{_some(tests)}", "checks"
        )
    elif going:
        yield Finding("running", "Checking", names(going), "checks")
    elif results and not any(each.caution for each in results):
        ran = sum(each.tests["ran"] for each in results if each.tests)
        yield Finding(
            "passed", "Checks pass", names(results) + (f" ({counted(ran, 'test')})" if ran else ""), "checks"
        )
    if flaky:
        tests = [name for each in flaky if each.tests for name in each.tests["flaky"]]
        yield Finding("warning", "Flaky", f"Passed only on a retry: {_some(tests) or names(flaky)}", "checks")
    if problems:
        yield Finding("warning", "Proof incomplete", problems[0], "checks")


def _of_tests(results: list[CheckResult]) -> Iterator[Finding]:
    reports = [Tests.model_validate(each.tests) for each in results if each.tests]
    if lost := [name for tests in reports for name in tests.lost]:
        yield Finding(
            "failed", f"{counted(len(lost), 'test')} lost", f"No longer run: {_some(lost)}", "checks"
        )
    if proving := [name for tests in reports for name in tests.proving]:
        detail = f"Failing on the old code, and passing now: {_some(proving)}"
        yield Finding("passed", f"Proven by {counted(len(proving), 'test')}", detail, "checks")
    elif (
        reports
        and all(tests.compared for tests in reports)
        and not any(each.is_active or each.is_proving for each in results)
    ):
        yield Finding(
            "warning", "No test proves it", "No test fails on the old code and passes now.", "checks"
        )
    if uncovered := uncovered_by_all(results):
        label = f"{counted(sum(map(len, uncovered.values())), 'line')} untested"
        yield Finding(
            "warning", label, f"No test ran them. They are marked in {_some(list(uncovered))}", "diff"
        )
    measured = [each for each in results if each.uncovered is not None]
    if left_out := sorted({path for each in measured for path in each.unmeasured}):
        yield Finding(
            "warning", "Not measured", f"The coverage report leaves out {_some(left_out)}", "checks"
        )


def uncovered_by_all(results: Sequence[CheckResult]) -> dict[str, list[int]]:
    """The added lines that a check's tests did not run, and no other check's of the same file did."""
    lines: dict[str, set[int]] = {}
    for result in results:
        for path, numbers in (result.uncovered or {}).items():
            lines[path] = lines.get(path, set(numbers)) & set(numbers)
    return {path: sorted(numbers) for path, numbers in lines.items() if numbers}


def _of_pages(comparisons: list[Comparison]) -> Iterator[Finding]:
    done = [each for each in comparisons if not each.is_active]
    by_verdict: dict[str, list[Comparison]] = defaultdict(list)
    for each in done:
        by_verdict["broken" if each.findings.broken else each.verdict].append(each)
    if errors := [error for each in done for error in each.findings.new_console_errors]:
        yield Finding("failed", counted(len(errors), "console error"), errors[0][:200], "comparisons")
    if failed := [request for each in done for request in each.findings.new_failed_requests]:
        yield Finding("failed", counted(len(failed), "failed request"), failed[0][:200], "comparisons")
    if violations := [rule for each in done for rule in each.findings.new_violations]:
        yield Finding("warning", "Less accessible", _some(violations), "comparisons")
    for verdict, status, label in (
        ("broken", "failed", "Pages broken"),
        ("different", "warning", "Pages differ"),
        ("not_compared", "warning", "Pages not compared"),
        ("partial", "warning", "Pages partly seen"),
    ):
        if chosen := by_verdict[verdict]:
            told = [
                f"{each.name}: {each.output if each.error_code else each.findings.summary}" for each in chosen
            ]
            changes = [
                change for each in chosen for step in each.findings.changed_steps for change in step.changes
            ]
            yield Finding(status, label, " ".join([*told[:_NAMED], *changes[:1]])[:400], "comparisons")
    if len(done) < len(comparisons):
        yield Finding("running", "Comparing pages", "", "comparisons")
    elif done and len(by_verdict["same"]) == len(done):
        yield Finding("passed", "Looks the same", _some([each.name for each in done]), "comparisons")
