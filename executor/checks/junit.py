"""Reading JUnit XML reports, and comparing the runs that they describe."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

from executor.checks.junit_cases import (
    GO_PACKAGE_FAILURES,
    SCRIPT_SUFFIXES,
    UNNAMED_FILE,
    CaseStatus as CaseStatus,
    Report,
)
from executor.checks.moved_tests import MovedTests
from executor.checks.workspace import INSIDE
from executor.code.change import Change
from executor.text import storable

#: Each test's outcome, by its full name.
Outcomes = Mapping[str, CaseStatus]
MAX_MESSAGE = 2000
_MAX_NAME = 500
_MAX_PROBLEMS = 5
#: The last part of the name of a failure that keeps a whole class, suite or package from running.
_GROUP_FAILURES = (*GO_PACKAGE_FAILURES, "initializationError", "setUpClass", "setUpModule")


@dataclass(frozen=True)
class Results:
    """What one run of the tests reported. `messages` has an entry for each failure."""

    outcomes: dict[str, CaseStatus]
    messages: dict[str, str]
    #: The tests that passed only because the runner itself tried them again.
    flaky: list[str] = field(default_factory=list)
    #: The message for each file or package that could not be loaded. Each is also a failure in `outcomes`.
    unloaded: dict[str, str] = field(default_factory=dict)
    #: A sentence for each part of the reports that could not be understood.
    problems: list[str] = field(default_factory=list)


def read_junit(
    reports: Mapping[str, bytes], root: PurePath = INSIDE, *, command_failed: bool = False
) -> Results:
    """The tests in these files. A name is `group::test`, and a repeated name gets `#2` before it.

    `root` is the repository's folder as the runner saw it.
    """
    results, seen = Results({}, {}), Counter[str]()
    parsed = {path: Report(path, data, root, command_failed=command_failed) for path, data in reports.items()}
    cases = [case for report in parsed.values() for case in report.cases]
    if command_failed and all(case.outcome != "failed" for case in cases):
        cases += [*filter(None, (report.unnamed_load_failure() for report in parsed.values()))][:1]
    for case in cases:
        name = storable(case.name)[-_MAX_NAME:]
        seen[name] += 1
        unique = name if seen[name] == 1 else f"#{seen[name]} {name}"
        results.outcomes[unique] = case.outcome
        if case.outcome == "failed":
            results.messages[unique] = storable(case.message, MAX_MESSAGE)
        if case.is_unloaded:
            results.unloaded[unique] = results.messages[unique]
        if case.is_flaky:
            results.flaky.append(unique)
    doubts = [
        storable(f"A result in {path} is not known: {doubt}.", _MAX_NAME)
        for path, report in parsed.items()
        for doubt in [*(case.doubt for case in report.cases if case.doubt), *report.doubts]
    ]
    results.problems.extend(doubts[:_MAX_PROBLEMS])
    if len(doubts) > _MAX_PROBLEMS:
        results.problems.append(f"In all, {len(doubts):,} results are not known.")
    return results


def having(outcomes: Outcomes, outcome: CaseStatus) -> list[str]:
    """The tests that ended this way."""
    return [name for name, each in outcomes.items() if each == outcome]


def lost_tests(base: Outcomes, changed: Outcomes, change: Change | None = None) -> list[str]:
    """The tests that ran on the base, and are now missing or skipped.

    A test that only moved to another file or class is not lost. `change` tells such a move from a new test
    that has the name of a deleted one.
    """
    moves = MovedTests(change or Change(()))
    arrived = Counter(_bare(name) for name, each in changed.items() if name not in base and each != "skipped")
    skipped_before, skipped_now = (
        Counter(map(_unnumbered, having(run, "skipped"))) for run in (base, changed)
    )
    newly_skipped = skipped_now - skipped_before
    # Vitest marks a suite's tests as skipped when its set-up fails.
    failed_suites = tuple(f"{name} > " for name in having(changed, "failed") if name not in base)
    ran = [name for name, each in base.items() if each != "skipped"]
    lost, missing = set(), [name for name in ran if name not in changed]
    for name in missing:
        if arrived[_bare(name)] > 0 and moves.is_move(name):
            arrived[_bare(name)] -= 1
        elif not (base[name] == "failed" and _has_loaded(name, changed)):
            lost.add(name)
    # Tests that share a name cannot be told apart, so count them. Those now marked as skipped come first.
    for name in sorted(
        (name for name in ran if name in changed), key=lambda name: changed[name] != "skipped"
    ):
        if newly_skipped[_unnumbered(name)] > 0:
            newly_skipped[_unnumbered(name)] -= 1
            if not name.startswith(failed_suites):
                lost.add(name)
    if not _names_files(changed):
        lost.update(moves.replaced([name for name in ran if name in changed and name not in lost], missing))
    return [name for name in base if name in lost]


def proving_tests(old_code: Outcomes, changed: Outcomes) -> list[str]:
    """The tests that pass with the change and fail on the old code.

    A file that cannot be loaded there is one failure in place of its tests, which then count as failing.
    """
    failed = set(having(old_code, "failed"))
    gone = [name for name in failed if name not in changed]
    prefixes = tuple(prefix for name in gone for prefix in _prefixes(name))
    # Node 20 names a file that does not load, but not the file of any test.
    is_any_file = any(map(_is_file, gone)) and not _names_files(changed)
    return [
        name
        for name in having(changed, "passed")
        if name in failed
        or (name not in old_code and is_any_file)
        or (old_code.get(name) != "passed" and _unnumbered(name).startswith(prefixes))
    ]


def _unnumbered(name: str) -> str:
    return re.sub(r"^#\d+ ", "", name)


def _bare(name: str) -> str:
    return _unnumbered(name).rpartition("::")[2]


def _prefixes(failure: str) -> tuple[str, ...]:
    """How the names of the tests begin that this failure would keep from running."""
    group, _, last = _unnumbered(failure).rpartition("::")
    if not group:
        return f"{last}::", f"{last}."
    if last in (group, "(no name)", *_GROUP_FAILURES):
        # A dot continues the name of a Python module, but example.com/shop.v2 is another Go package.
        return (f"{group}::",) if last in GO_PACKAGE_FAILURES else (f"{group}::", f"{group}.")
    if last.startswith(('"before all" hook', '"before each" hook')):  # Mocha
        return f"{group}::", f"{group} "
    return (f"{group}::{last} > ",)  # Vitest


def _is_file(name: str) -> bool:
    return name == UNNAMED_FILE or ("::" not in name and name.endswith(SCRIPT_SUFFIXES))


def _names_files(outcomes: Outcomes) -> bool:
    """Whether the names of JavaScript tests begin with their files."""
    return any("::" in name and name.partition("::")[0].endswith(SCRIPT_SUFFIXES) for name in outcomes)


def _has_loaded(failure: str, changed: Outcomes) -> bool:
    """Whether a failure on the base stood for a file or suite whose tests now run."""
    if failure == "rspec" or (_is_file(failure) and not _names_files(changed)):
        return True
    prefixes = _prefixes(failure)
    is_clean_up = re.search(
        r'"after (all|each)" hook|Test execution failure: |^tearDown(Class|Module) ', failure
    )
    return bool(is_clean_up) or any(name.startswith(prefixes) for name in changed)
