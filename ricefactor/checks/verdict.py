"""What is proven about a proposal, and what needs a person's eye.

The inbox, the review page and the terminal all say it in these words.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from uuid import UUID

from executor.text import counted
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.finding import Finding as Finding, some
from ricefactor.checks.flags import LOST_TESTS, UNEXAMINED
from ricefactor.checks.models import CheckResult, Comparison, Trial
from ricefactor.checks.page_findings import of_pages
from ricefactor.checks.results import comparisons_of, pool_coverage, results_of
from ricefactor.checks.suite_report import Tests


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
    for each in results.values():
        pool_coverage(each)
    return {pk: findings(each.revision.flags, results[pk], comparisons[pk]) for pk, each in artifacts.items()}


def findings(flags: list[str], results: list[CheckResult], comparisons: list[Comparison]) -> list[Finding]:
    """What these flags, results and comparisons come to, the worst first."""
    found = [*_of_flags(flags), *_of_checks(results), *_of_tests(results), *of_pages(comparisons)]
    found += map(_of_override, (each for each in [*results, *comparisons] if each.overridden_by_id))
    return sorted(found, key=lambda each: ("failed", "warning", "running", "passed").index(each.status))


def _of_flags(flags: list[str]) -> Iterator[Finding]:
    if UNEXAMINED in flags:
        yield Finding("running", "Examining", "The diff is being read for weakened tests.", "notices")
    if kinds := [flag.replace("_", " ") for flag in flags if flag not in (UNEXAMINED, LOST_TESTS)]:
        yield Finding("warning", "Flagged", some(kinds).capitalize(), "notices")


def _of_override(trial: Trial) -> Finding:
    ended = "did not run" if trial.why_not_run else "failed"
    detail = f"{trial.name} {ended}, and an admin overrode it: {trial.override_reason[:200]}"
    if isinstance(trial, Comparison):
        return Finding("warning", "Walkthrough overridden", detail, "comparisons")
    return Finding("warning", "Check overridden", detail, "checks")


def _of_checks(results: list[CheckResult]) -> Iterator[Finding]:
    def names(wanted: Sequence[CheckResult]) -> str:
        return some([each.name for each in wanted])

    failed = [each for each in results if each.outcome == "failed"]
    going = [each for each in results if each.is_active or each.is_proving]
    flaky = [each for each in results if each.flaky]
    problems = [problem for each in results for problem in each.problems]
    if failed:
        tests = [name for each in failed if each.tests for name in each.tests["failed"]]
        known = {name for each in failed if each.tests for name in each.tests["failed_on_base"]}
        on_base = all(each.fails_on_base for each in failed) and known.issuperset(tests)
        base = " (on the base too)" if on_base else ""
        yield Finding(
            "failed", "Checks fail", f"{names(failed)}{base}{': ' if tests else ''}{some(tests)}", "checks"
        )
    elif going:
        yield Finding("running", "Checking", names(going), "checks")
    elif results and all(each.outcome == "passed" and not each.caution for each in results):
        ran = sum(each.tests["ran"] for each in results if each.tests)
        yield Finding(
            "passed", "Checks pass", names(results) + (f" ({counted(ran, 'test')})" if ran else ""), "checks"
        )
    if not_run := [each for each in results if each.outcome == "not_run"]:
        reasons = [f"{each.name}: {each.why_not_run}" for each in not_run]
        yield Finding("warning", "Checks not run", some(reasons), "checks")
    if outdated := list(dict.fromkeys(path for each in results for path in each.outdated)):
        detail = f"The checks ran with the set-up from before the change to {some(outdated)}"
        yield Finding("warning", "Old set-up", detail, "checks")
    if flaky:
        tests = [name for each in flaky if each.tests for name in each.tests["flaky"]]
        yield Finding("warning", "Flaky", f"Passed only on a retry: {some(tests) or names(flaky)}", "checks")
    if problems:
        yield Finding("warning", "Proof incomplete", problems[0], "checks")


def _of_tests(results: list[CheckResult]) -> Iterator[Finding]:
    reports = [Tests.model_validate(each.tests) for each in results if each.tests]
    if unloaded := [name for tests in reports for name in tests.unloaded]:
        count = sum(len(tests.not_run) for tests in reports)
        unknown = f". Nothing is known of {counted(count, 'test')}" if count else ""
        yield Finding("failed", "Tests could not be loaded", f"{some(unloaded)}{unknown}", "checks")
    if lost := [name for tests in reports for name in tests.lost]:
        yield Finding(
            "failed", f"{counted(len(lost), 'test')} lost", f"No longer run: {some(lost)}", "checks"
        )
    if proving := [name for tests in reports for name in tests.proving]:
        detail = f"Failing on the old code, and passing now: {some(proving)}"
        yield Finding("passed", f"Proven by {counted(len(proving), 'test')}", detail, "checks")
    elif (
        reports
        and all(tests.compared for tests in reports)
        and not any(each.is_active or each.is_proving or each.why_not_run for each in results)
    ):
        yield Finding(
            "warning", "No test proves it", "No test fails on the old code and passes now.", "checks"
        )
    if uncovered := uncovered_by_all(results):
        label = f"{counted(sum(map(len, uncovered.values())), 'line')} untested"
        yield Finding(
            "warning", label, f"No test ran them. They are marked in {some(list(uncovered))}", "diff"
        )
    measured = [each for each in results if each.uncovered is not None]
    if left_out := sorted({path for each in measured for path in each.unmeasured}):
        yield Finding("warning", "Not measured", f"The coverage report leaves out {some(left_out)}", "checks")


def uncovered_by_all(results: Sequence[CheckResult]) -> dict[str, list[int]]:
    """The added lines that no check ran, from results whose coverage has been pooled."""
    lines: dict[str, set[int]] = defaultdict(set)
    for result in results:
        for path, numbers in (result.uncovered or {}).items():
            lines[path].update(numbers)
    return {path: sorted(numbers) for path, numbers in lines.items()}
