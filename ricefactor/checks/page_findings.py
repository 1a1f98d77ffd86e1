"""What the walkthroughs add to a proposal's verdict."""

from collections import defaultdict
from collections.abc import Iterator

from executor.text import counted
from ricefactor.checks.finding import NAMED, Finding, some
from ricefactor.checks.models import Comparison


def of_pages(comparisons: list[Comparison]) -> Iterator[Finding]:
    done = [each for each in comparisons if not each.is_active]
    by_verdict: dict[str, list[Comparison]] = defaultdict(list)
    for each in done:
        by_verdict[each.findings.outcome].append(each)
    if errors := [error for each in done for error in each.findings.new_console_errors]:
        yield Finding("failed", counted(len(errors), "console error"), errors[0][:200], "comparisons")
    if failed := [request for each in done for request in each.findings.new_failed_requests]:
        yield Finding("failed", counted(len(failed), "failed request"), failed[0][:200], "comparisons")
    if violations := [rule for each in done for rule in each.findings.new_violations]:
        yield Finding("warning", "Less accessible", some(violations), "comparisons")
    for verdict, status, label in (
        ("broken", "failed", "Pages broken"),
        ("failing", "failed", "Pages fail on both sides"),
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
            yield Finding(status, label, " ".join([*told[:NAMED], *changes[:1]])[:400], "comparisons")
    if len(done) < len(comparisons):
        yield Finding("running", "Comparing pages", "", "comparisons")
    elif done and len(by_verdict["same"]) == len(done):
        yield Finding("passed", "Looks the same", some([each.name for each in done]), "comparisons")
