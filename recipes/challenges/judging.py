"""Decides what a test shows, from its runs on both sides of a change."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from executor.checks.junit_cases import SCRIPT_SUFFIXES
from executor.code.files import parents
from executor.text import name_some
from recipes.challenges.attempts import WHOLE_FILE, Attempt, CancelledError, Runner
from recipes.challenges.claims import Claim, quote_problem
from recipes.challenges.results import Dropped, Finding, Rerun
from recipes.challenges.target import Target, TargetCheck

#: Runs on each side. A test that fails half of the time would survive two in one case of eight, so one whose
#: text shows a source of chance gets more.
_RUNS, _RUNS_WITH_CHANCE = 2, 6
_CHANCE = re.compile(
    r"\b(u?random|rand|secrets|uuid\w*|getpid|time_ns|perf_counter|monotonic|hrtime|threading)\b"
    r"|\b(time\.time|[nN]ow|hash)\(|process\.pid"
)
_MOST_CHECKS_TRIED = 3
#: Words in the command of a check that runs such files.
_RUNNERS = {
    (".py",): r"python|pytest|unittest|\b(tox|nox|uv)\b",
    SCRIPT_SUFFIXES: r"\b(node|npm|npx|pnpm|yarn|bun|deno|tsx|vitest|jest|mocha|jasmine|ava|tape?)\b",
    (".go",): r"\bgo(testsum)?\b",
    (".rs",): r"\bcargo\b",
}


def checks_for_tests(checks: Sequence[TargetCheck]) -> list[TargetCheck]:
    """Return the checks that are known to run tests, or else those that may."""
    known = [check for check in checks if check.select or check.suite.junit]
    named = [check for check in checks if re.search("test|spec", f"{check.name} {check.suite.command}")]
    return known or named or list(checks)


def _likeliest(checks: Sequence[TargetCheck], path: str) -> list[TargetCheck]:
    """Return the checks to try a file with, in order: by its language, its folder, and `select`."""
    words = next((words for suffixes, words in _RUNNERS.items() if path.endswith(suffixes)), None)

    def fit(check: TargetCheck) -> tuple[bool, int, bool]:
        command = f"{check.select} {check.suite.command}"
        entered = [str(PurePosixPath(each)) for each in re.findall(r"\bcd '?([^\s';&]+)", command)]
        depth = max((len(folder) if folder in parents(path) else -1 for folder in entered), default=0)
        return bool(words and re.search(words, command)), depth, bool(check.select)

    ranked = sorted(checks_for_tests(checks), key=fit, reverse=True)
    return [check for check in ranked if fit(check)[0] == fit(ranked[0])[0]][:_MOST_CHECKS_TRIED]


def _first_attempt(
    runner: Runner, checks: Sequence[TargetCheck], path: str, source: str
) -> tuple[TargetCheck, Attempt]:
    """Run the file with the change, by the first of the checks that can load it."""
    tried = []
    for check in checks:
        attempt = runner.attempt(check, path, source, with_change=True)
        if attempt.stopped or attempt.outcome(WHOLE_FILE) not in ("", "unloaded"):
            return check, attempt
        tried.append((check, attempt))
    return max(tried, key=lambda each: bool(each[1].failed))


def _runs(source: str) -> int:
    return _RUNS_WITH_CHANCE if _CHANCE.search(source) else _RUNS


def judge(runner: Runner, claim: Claim, source: str, request: str) -> Finding | Dropped:
    """Run a claim's test on both sides, and stop as soon as it can no longer be a finding."""
    check, after = _first_attempt(runner, _likeliest(runner.target.checks, claim.test), claim.test, source)
    if unusable := _unusable(claim, after):
        return unusable
    if not after.failed:
        return claim.dropped("passes")
    before = runner.attempt(check, claim.test, source, with_change=False)
    if unusable := _unusable(claim, before, " without the change"):
        return unusable
    found = _compare(claim, before, after, request)
    if isinstance(found, Dropped):
        return found
    for _ in range(_runs(source) - 1):
        for first, with_change in ((after, True), (before, False)):
            again = runner.attempt(check, claim.test, source, with_change=with_change)
            if unusable := _unusable(claim, again):
                return unusable
            if any(again.outcome(name) != first.outcome(name) for name in found.names or [WHOLE_FILE]):
                return claim.dropped(
                    "flaky", f"its runs {'with' if with_change else 'without'} the change differ"
                )
    return replace(found, source=source, check=check.name)


def _unusable(claim: Claim, attempt: Attempt, where: str = "") -> Dropped | None:
    if attempt.stopped:
        return claim.dropped("hangs", f"it {attempt.stopped}{where}")
    if attempt.touched:
        return claim.dropped("touches", name_some(attempt.touched, 3))
    if not (attempt.passed or attempt.failed):
        return claim.dropped("not_run", f"{attempt.doubt}{where}")
    return None


def _compare(claim: Claim, before: Attempt, after: Attempt, request: str) -> Finding | Dropped:
    """Compare why each of the file's tests fails on each side."""
    no_quote = quote_problem(claim.quote, request)
    found = Finding(
        claim.text, "regression", claim.test, "", after.output, before.output, "" if no_quote else claim.quote
    )
    failing = sorted({*before.passed, *before.failed} if WHOLE_FILE in after.failed else after.failed)
    if broken := [name for name in failing if before.outcome(name) == "passed"]:
        return replace(found, names=[name for name in broken if name])
    # The cause with the change decides. Without it, the test may fail just for want of what the change adds.
    unmet = [
        name
        for name in failing
        if after.outcome(name) in ("assertion", "project") and before.outcome(name) not in ("", "timeout")
    ]
    if not unmet:
        causes = set(after.failed.values())
        if causes & {"assertion", "project"}:
            return claim.dropped("not_run", "it was skipped or timed out without the change")
        return claim.dropped(
            "cannot_load" if "unloaded" in causes else "hangs" if "timeout" in causes else "own_error"
        )
    if no_quote:
        return claim.dropped("no_quote", no_quote)
    return replace(found, kind="not_done", names=[name for name in unmet if name])


def reproduce(finding: Finding, target: Target) -> Rerun:
    """Run a finding's test on a later revision, with no model. It passes only if it does so each time.

    The stored text is what runs, even if the revision has a file of its own at that path.
    """
    checks = [check for check in target.checks if check.name == finding.check]
    if not (checks := checks or _likeliest(target.checks, finding.test)):
        return Rerun("unknown", problem="The repository has no check that could run the test.")
    runner = Runner(target)
    try:
        check, attempt = _first_attempt(runner, checks, finding.test, finding.source)
        if finding.test.endswith(".go") and attempt.outcome(WHOLE_FILE) == "unloaded":
            finding = _renamed(finding)
            attempt = runner.attempt(check, finding.test, finding.source, with_change=True)
        result = _state_of(finding, attempt)
        for _ in range(_runs(finding.source) - 1 if result.state == "passes" else 0):
            again = _state_of(finding, runner.attempt(check, finding.test, finding.source, with_change=True))
            if again.state != "passes":
                return Rerun("unknown", again.output, "The test passed in one run and not in another.")
    except CancelledError:
        return Rerun("unknown", problem="The run was cancelled.")
    return result


def _renamed(finding: Finding) -> Finding:
    """Give Go tests other names, since the author may have copied them into another file of the package."""
    source = re.sub(r"^func (Test\w*)\(", r"func \1_Finding(", finding.source, flags=re.MULTILINE)
    names = [re.sub(r"::(Test\w*)", r"::\1_Finding", name, count=1) for name in finding.names]
    return replace(finding, source=source, names=names)


def _state_of(finding: Finding, attempt: Attempt) -> Rerun:
    outcomes = {attempt.outcome(name) for name in finding.names or [WHOLE_FILE]}
    if attempt.stopped:
        return Rerun("unknown", attempt.output, f"The test {attempt.stopped}.")
    if outcomes == {"passed"}:
        return Rerun("passes", attempt.output)
    if outcomes - {"passed", "unloaded", ""}:
        return Rerun("fails", attempt.output)
    if "unloaded" in outcomes:
        return Rerun("unknown", attempt.output, "The test cannot be loaded with this revision.")
    return Rerun("unknown", attempt.output, f"The test did not run: {attempt.doubt}.")
