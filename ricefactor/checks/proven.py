"""The verdict's line about the tests that prove a change, and how many of them were only rewritten."""

import re
from collections.abc import Sequence

from executor.text import counted, name_some
from ricefactor.checks.finding import Finding
from ricefactor.checks.models import CheckResult, OldTestRun


def proven_by(results: Sequence[CheckResult], old_runs: Sequence[OldTestRun]) -> Finding:
    """Return the line for checks that have proving tests. It warns if all of those were rewritten."""
    runs = {each.name: each for each in old_runs}
    proving: list[str] = []
    others: list[str] = []
    for result in results:
        names = result.tests["proving"] if result.tests else []
        proving += names
        others += _not_rewritten(names, runs[result.name]) if result.name in runs else names
    if not others:
        detail = f"They pass because the change edits what they expect: {name_some(proving)}"
        return Finding("warning", f"Proven only by {counted(len(proving), 'rewritten test')}", detail)
    label = f"Proven by {counted(len(proving), 'test')}"
    if rewritten := len(proving) - len(others):
        label += f", {rewritten:,} only rewritten"
    return Finding("passed", label, f"Failing on the old code, and passing now: {name_some(others)}")


def _not_rewritten(proving: Sequence[str], run: OldTestRun) -> list[str]:
    """Drop the test that each rewritten one has become: the same, renamed, moved, or with other values."""
    same = set(proving) & set(run.rewritten)
    left = [name for name in proving if name not in same]
    gone = [name for name in run.rewritten if name not in same]
    if not (left and gone):
        return left
    details = {each["test"]: each for each in run.details}
    bare = {name: _bare(name) for name in left}
    for name in gone:
        rewrite = details.get(name, {})
        if rewrite.get("how") != "deleted":
            now = rewrite.get("new_name") or _bare(name)
            successor = next((test for test in left if f" {bare[test]}".endswith(f" {now}")), None)
            if successor is not None:
                left.remove(successor)
    return left


def _bare(name: str) -> str:
    """A test's name without its number, file, class or parameters."""
    return re.sub(r"^#\d+ |(?<=\w)\[.*\]$", "", name).rpartition("::")[2]
