"""Planting faults in the lines that a change adds and its tests run, to see whether the tests notice."""

import re
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from executor.checks.fault_judging import Judge, Verdict
from executor.checks.fault_runs import FaultRuns, PassedCheck, StoppedError
from executor.checks.likely_tests import LikelyTests, family_of, read_inside
from executor.checks.testing import added_lines, is_test_file
from executor.checks.workspace import Workspace
from executor.code.change import Change, FileChange
from executor.code.errors import ExecutorError, RepositoryBusyError, StaleChangeError
from executor.code.linediff import find_edits, split_lines
from executor.mutation import Fault, can_plant_in, describe_fault, plan_faults
from executor.text import name_some

#: The most faults that are tried for one check, and the most that are counted.
MOST_TRIED, MOST_PLANNED = 20, 200
OVER_THE_LIMIT = f"at most {MOST_TRIED} faults are tried"
#: The default budget is this many times what the check took, within these seconds. Each unnoticed fault
#: takes one whole check.
_BUDGET_FACTOR, _LEAST_BUDGET, _MOST_BUDGET = 5, 60, 1800
#: Words in a command that say which files it tests. They choose between checks that have no coverage report.
_RUNNERS = {
    ".py": r"pytest|python|unittest|tox",
    ".js": r"\b(node|npm|npx|pnpm|yarn|bun|vitest|jest|mocha)\b",
    ".go": r"\bgo |gotestsum",
    ".rs": r"\bcargo\b",
}


@dataclass
class Planted:
    """What came of one check's faults. Lines are numbered as in the diff."""

    caught: int = 0
    survived: list[Fault] = field(default_factory=list)
    #: How many have no result, by cause.
    not_tried: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def default_budget(seconds: float) -> float:
    """Return the time for the faults of a check that took this long."""
    return min(max(_BUDGET_FACTOR * seconds, _LEAST_BUDGET), _MOST_BUDGET)


def source_files(change: Change, patterns: Sequence[str]) -> list[FileChange]:
    """Return the files of a change in which faults may be planted. `patterns` match the tests."""
    return [
        file
        for file in change.files
        if file.after and can_plant_in(file.path) and not is_test_file(file.path, patterns)
    ]


def plant_faults(
    space: Workspace,
    shown: Change,
    checks: Sequence[PassedCheck],
    *,
    patterns: Sequence[str] = (),
    log: Callable[[str], None] = lambda line: None,
    cancelled: Callable[[], bool] = lambda: False,
    why_stop: Callable[[], str] = lambda: "",
) -> dict[str, Planted]:
    """Try faults for each check that has a budget, and return what came of them by its name.

    `space` holds the change, perhaps merged with a branch that moved its lines, and `shown` is the diff.
    `why_stop` is asked before each run, and gives a reason if the rest is not wanted any more.
    """
    sources, numbers = {}, {}
    for file in source_files(shown, patterns):
        if file.after and (data := read_inside(space.folder, file.path)):
            sources[file.path], numbers[file.path] = data, _diff_numbers(file, file.after.data, data)
    results = {}
    with closing(FaultRuns(space, why_stop, cancelled)) as runs:
        judge = Judge(runs, LikelyTests(space.folder, space.paths, shown.paths), sources)
        for check in (each for each in checks if each.budget):
            lines = {
                path: [line for line, number in added.items() if _owner(checks, path, number) is check]
                for path, added in numbers.items()
            }
            runs.deadline = time.monotonic() + check.budget
            queue = _Queue(check, checks, judge, runs, numbers, log)
            verdicts = queue.try_all(plan_faults(sources, lines, MOST_PLANNED))
            planted = results[check.name] = Planted()
            for fault, verdict in verdicts.items():
                verdict = judge.settled(verdict)
                if verdict.kind == "survived":
                    planted.survived.append(replace(fault, line=numbers[fault.path][fault.line]))
                elif verdict.kind == "not_tried":
                    planted.not_tried[verdict.reason] += 1
                planted.caught += verdict.kind == "caught"
            planted.survived.sort(key=lambda fault: (fault.path, fault.line))
            if verdicts and check.covered is None:
                planted.notes.append("There is no coverage report, so any changed line could get a fault.")
            if check in judge.unselectable:
                planted.notes.append("Some test files fail when `select` runs them, even without a fault.")
            if lost := [file.path for file in source_files(shown, patterns) if file.path not in sources]:
                planted.notes += [f"No fault was planted in {name_some(lost)}."] if verdicts else []
    return results


def _diff_numbers(file: FileChange, proposed: bytes, tried: bytes) -> dict[int, int]:
    """Map each added line, as the copy numbers it, to its number in the diff."""
    old, new = ([line.rstrip(b"\r\n") for line in split_lines(data)] for data in (proposed, tried))
    moves, found = find_edits(old, new), {}
    for number in added_lines(file):
        if not any(move.old_start < number <= move.old_end for move in moves):
            shift = next((m.new_end - m.old_end for m in reversed(moves) if m.old_end < number), 0)
            found[number + shift] = number
    return found


def _covering(checks: Sequence[PassedCheck], path: str, number: int) -> list[PassedCheck]:
    """Return the checks that ran a line of the diff, and then those that have no report to say so."""
    measured = [check for check in checks if check.covered and number in check.covered.get(path, ())]
    unmeasured = [check for check in checks if check.covered is None]
    runner = _RUNNERS.get(family_of(path), "")
    return measured + sorted(unmeasured, key=lambda check: not re.search(runner, check.select))


def _owner(checks: Sequence[PassedCheck], path: str, number: int) -> PassedCheck | None:
    """Return the check under which a line's fault is counted. A line that is known not to run has none."""
    reports = [check.covered[path] for check in checks if check.covered and path in check.covered]
    if reports and not any(number in lines for lines in reports):
        return None
    return next((check for check in _covering(checks, path, number) if check.budget), None)


@dataclass
class _Queue:
    """The order of one check's runs: quick ones first, with half of the time kept for whole checks."""

    check: PassedCheck
    checks: Sequence[PassedCheck]
    judge: Judge
    runs: FaultRuns
    numbers: dict[str, dict[int, int]]
    log: Callable[[str], None]

    def try_all(self, faults: Sequence[Fault]) -> dict[Fault, Verdict]:
        verdicts: dict[Fault, Verdict] = {}
        waiting, suspects, room = deque(faults), deque[Fault](), MOST_TRIED
        why = ""
        try:
            while suspects or (waiting and room):
                if waiting and room and not (suspects and self.runs.seconds_left < self.check.budget / 2):
                    fault, room = waiting.popleft(), room - 1
                    if (verdict := self.judge.by_likeliest(self.check, fault)) is None:
                        suspects.append(fault)
                        continue
                else:
                    fault = suspects.popleft()
                    others = _covering(self.checks, fault.path, self.numbers[fault.path][fault.line])
                    verdict = self.judge.by_whole(list(dict.fromkeys([self.check, *others])), fault)
                verdicts[fault], room = verdict, room + (verdict.kind == "uncompiled")
                self._say(fault, verdict)
        except StoppedError as error:
            why = str(error)
        except (RepositoryBusyError, StaleChangeError):
            why = "the repository's files changed meanwhile"
        except ExecutorError as error:
            self.log(str(error))
            why = f"no fresh copy could be made ({error.code})"
        verdicts |= dict.fromkeys(list(waiting)[room:], Verdict("not_tried", OVER_THE_LIMIT))
        return {fault: verdicts.get(fault, Verdict("not_tried", why)) for fault in faults}

    def _say(self, fault: Fault, verdict: Verdict) -> None:
        words = {"survived": "unnoticed", "uncompiled": "does not compile"}.get(verdict.kind, verdict.kind)
        place = f"{fault.path}:{self.numbers[fault.path][fault.line]}"
        outcome = f"not tried, as {verdict.reason}" if verdict.reason else words
        self.log(f"{place}, where {describe_fault(fault.before, fault.after)}: {outcome}.")
