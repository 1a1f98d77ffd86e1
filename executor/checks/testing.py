"""Running a check's command in a workspace, and reading the reports that it writes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import NamedTuple

from executor import processes
from executor.cheats.changes import TEST_PATH
from executor.checks.coverage import read_coverage
from executor.checks.jest import with_full_jest_reports
from executor.checks.junit import Results, having, read_junit
from executor.checks.report_files import ReportError, read_reports, remove_reports
from executor.checks.statements import continued_lines
from executor.checks.workspace import Workspace, explain
from executor.code.change import Change, FileChange
from executor.code.errors import ExecutorError
from executor.code.globs import matches
from executor.code.linediff import find_edits, split_lines
from executor.text import counted, decode_bytes, storable, without_colours

_TEST_DATA = re.compile(r"(^|/)(testdata|__snapshots__|__mocks__|__fixtures__)/")


@dataclass(frozen=True)
class Suite:
    """A shell command, and the paths or globs of the reports that it writes, if any."""

    command: str
    timeout: float
    junit: str = ""
    coverage: str = ""


@dataclass(frozen=True)
class SuiteRun:
    """One run. `results` and `lines` are None without a readable report, and `problems` then says why."""

    process: processes.Result
    #: Why it did not pass, as the end of a sentence. Empty if it did.
    failure: str
    results: Results | None = None
    lines: dict[str, dict[int, bool]] | None = None
    problems: list[str] = field(default_factory=list)
    #: The tests that failed, and passed when the runner or `run_suite` tried again.
    flaky: list[str] = field(default_factory=list)
    #: Whether the command left a test report, readable or not.
    has_report: bool = False

    @property
    def tests_ran(self) -> bool:
        """Whether a readable report shows that some test ran."""
        return bool(self.results and set(self.results.outcomes.values()) - {"skipped"})

    @property
    def output(self) -> str:
        """The command's output, without terminal codes."""
        return storable(re.sub(r"\r\n?", "\n", without_colours(self.process.output)))


def run_suite(
    space: Workspace,
    suite: Suite,
    *,
    log: Callable[[str], None],
    cancelled: Callable[[], bool],
    retry: bool = True,
) -> SuiteRun:
    """Run the command. If its report names failed tests, run it once more in a fresh copy."""
    first = _run_once(space, suite, log, cancelled)
    failed = having(first.results.outcomes, "failed") if first.results else []
    if not (retry and failed and first.process.ending == "exited"):
        return first
    log(f"{counted(len(failed), 'test')} failed. Running the command once more, in a fresh copy.")
    try:
        with space.fresh_copy() as fresh:
            second = _run_once(fresh, suite, log, cancelled)
    except ExecutorError as error:
        log(f"It could not be run again, so the failure stands. {error}")
        return first
    again = second.results.outcomes if second.results else {}
    flaky = [name for name in failed if again.get(name) == "passed"]
    # A failure that was skipped or left out the second time has not gone away.
    settled = flaky and (second.failure or flaky == failed)
    return (
        replace(second, flaky=list(dict.fromkeys([*flaky, *first.flaky, *second.flaky])))
        if settled
        else first
    )


def _run_once(
    space: Workspace, suite: Suite, log: Callable[[str], None], cancelled: Callable[[], bool]
) -> SuiteRun:
    for pattern in (suite.junit, suite.coverage):
        remove_reports(space.folder, pattern)
    if suite.junit:
        space = with_full_jest_reports(space)
    process = space.run(suite.command, timeout=suite.timeout, log=log, cancelled=cancelled)
    reports, results, lines, problems = {}, None, None, []
    try:
        if suite.junit:
            reports = read_reports(space.folder, suite.junit)
            results = read_junit(reports, space.cwd, command_failed=not process.ok)
            problems += results.problems
    except ReportError as error:
        problems.append(f"The tests' results are not known. {error}")
    try:
        if suite.coverage:
            aliases = [path for path, shown in space.sandbox.readable_at.items() if shown == space.folder]
            measured = read_reports(space.folder, suite.coverage)
            lines = read_coverage(measured, space.folder, [space.cwd, *aliases])
    except ReportError as error:
        problems.append(f"Coverage is not known. {error}")
    if results and set(results.outcomes.values()) <= {"skipped"}:
        problems.append(f"No test ran, according to {suite.junit}.")
    failure = "" if process.ok else explain(process, suite.timeout)
    if results and results.messages and not failure:
        failure = f"exited with status 0, but its report has {counted(len(results.messages), 'failed test')}"
    return SuiteRun(
        process, failure, results, lines, problems, list(results.flaky) if results else [], bool(reports)
    )


def is_test_file(path: str, patterns: Sequence[str]) -> bool:
    """Whether a file belongs to the tests, by the repository's patterns or by naming conventions."""
    return matches(path, patterns) or bool(TEST_PATH.search(path) or _TEST_DATA.search(path))


def only_tests(change: Change, patterns: Sequence[str]) -> Change:
    """The part of a change that is tests."""
    return Change(tuple(file for file in change.files if is_test_file(file.path, patterns)))


class AddedLines(NamedTuple):
    """What a coverage report says about the lines that a change adds. Lines are listed by path."""

    #: Has an entry for each of those files that the report measures, even if none of the lines ran.
    covered: dict[str, list[int]]
    uncovered: dict[str, list[int]]
    #: The changed source files that the report leaves out.
    unmeasured: list[str]


def coverage_of(
    shown: Change, tried: Change, lines: dict[str, dict[int, bool]], patterns: Sequence[str]
) -> AddedLines:
    """Find out which added lines of `shown` ran.

    `tried` is what ran: the same change, merged with a branch that may have moved its lines.
    """
    found = AddedLines({}, {}, [])
    languages = {PurePosixPath(path).suffix for path in lines}
    for file in shown.files:
        if not (file.after and (added := added_lines(file))):
            continue
        if file.path not in lines:
            if PurePosixPath(file.path).suffix in languages and not is_test_file(file.path, patterns):
                found.unmeasured.append(file.path)
            continue
        data, measured = (tried.after.get(file.path) or file.after).data, lines[file.path]
        moves = find_edits(split_lines(file.after.data), split_lines(data))
        starts, ran = continued_lines(file.path, decode_bytes(data)), {}
        for number in added:
            line = number + next((m.new_end - m.old_end for m in reversed(moves) if m.old_end < number), 0)
            ran[number] = measured.get(line if line in measured else starts.get(line, line))
        found.covered[file.path] = [number for number in added if ran[number]]
        if missed := [number for number in added if ran[number] is False]:
            found.uncovered[file.path] = missed
    return found


def added_lines(file: FileChange) -> list[int]:
    """The numbers of the lines that the change adds to a file."""
    before, after = (split_lines(state.data) if state else [] for state in (file.before, file.after))
    edits = [] if file.is_binary else find_edits(before, after)
    return [index + 1 for edit in edits for index in range(edit.new_start, edit.new_end)]
