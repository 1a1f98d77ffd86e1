"""Deciding whether the tests notice one fault, so that neither chance nor a hidden copy gives the answer."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from executor.checks.fault_runs import OUT_OF_TIME, FaultRuns, PassedCheck
from executor.checks.junit import having
from executor.checks.likely_tests import LikelyTests
from executor.checks.testing import SuiteRun
from executor.mutation import Fault, did_not_compile

#: A run hangs once it has taken this many times as long as it does without the fault, and these seconds more.
HANG_FACTOR, HANG_SECONDS = 3, 4.0
#: On a busy machine it gets up to this many times as long.
_MOST_CROWDING = 4
#: Time is short once it has no room for this many runs of the chosen files.
_AMPLE_RUNS = 50
#: How many more test files are tried together, after the likeliest one.
_MORE_FILES = 4
FLAKY = "a test is flaky"
NOT_LOADED = "the tests do not load the file, or load a copy that the set-up made"
#: Test files to run. With none, it is the whole check.
_Files = tuple[str, ...]


@dataclass(frozen=True)
class Verdict:
    """What came of a fault. `failed` names the tests that caught it."""

    kind: Literal["caught", "survived", "uncompiled", "not_tried"]
    reason: str = ""
    failed: frozenset[str] = frozenset()


class Judge:
    """Tries faults. It remembers how each set of test files does without one, and which tests are flaky."""

    def __init__(self, runs: FaultRuns, tests: LikelyTests, sources: Mapping[str, bytes]) -> None:
        self._runs, self._tests, self._sources = runs, tests, sources
        #: How long the files take without a fault. None if they cannot be used.
        self._seconds: dict[tuple[PassedCheck, _Files], float | None] = {}
        #: Those that have passed without a fault after they failed with one.
        self._steady: set[tuple[PassedCheck, _Files]] = set()
        self._flaky: dict[PassedCheck, set[str]] = defaultdict(set)
        #: By source file: the test files that caught a fault which the guesses had missed.
        self._learned: dict[tuple[PassedCheck, str], _Files] = {}
        self._is_loaded: dict[str, bool] = {}
        #: The checks for which some chosen files failed without a fault.
        self.unselectable: set[PassedCheck] = set()

    def by_likeliest(self, check: PassedCheck, fault: Fault) -> Verdict | None:
        """Try the likeliest test files. Return None if they pass."""
        for files in self._selections(check, fault):
            if self._is_usable(check, files) and (verdict := self._try(check, files, fault)):
                return verdict
        return None

    def by_whole(self, checks: Sequence[PassedCheck], fault: Fault) -> Verdict:
        """Try each of these checks whole. The fault survives only if all pass, and one loads its file."""
        if sum(check.seconds for check in checks) > self._runs.seconds_left:
            return Verdict("not_tried", f"the likeliest tests pass with it, and then {OUT_OF_TIME}")
        doubt = None
        for check in checks:
            verdict = self._try(check, (), fault)
            if verdict and verdict.kind != "not_tried":
                return verdict
            doubt = doubt or verdict
        if not doubt and fault.path not in self._is_loaded:
            self._is_loaded[fault.path] = any(self._loads(check, fault) for check in checks)
        return doubt or (
            Verdict("survived") if self._is_loaded[fault.path] else Verdict("not_tried", NOT_LOADED)
        )

    def settled(self, verdict: Verdict) -> Verdict:
        """Take back a catch if each test behind it has since turned out to be flaky."""
        is_void = verdict.failed and any(verdict.failed <= names for names in self._flaky.values())
        return Verdict("not_tried", FLAKY) if is_void else verdict

    def _selections(self, check: PassedCheck, fault: Fault) -> list[_Files]:
        likely = self._tests.for_line(fault.path, fault.line) if check.select else []
        first = [tuple(likely[:1]), self._learned.get((check, fault.path), ())]
        more = tuple(sorted(path for path in likely[1 : 1 + _MORE_FILES] if (path,) not in first))
        return [files for files in dict.fromkeys([*first, more]) if files]

    def _is_usable(self, check: PassedCheck, files: _Files) -> bool:
        """Whether the files pass without a fault. Further guesses must also be quicker than the check."""
        if (check, files) not in self._seconds:
            quickest = min((s for (c, f), s in self._seconds.items() if c is check and f and s), default=0)
            limit = max(check.seconds / 3, 2 * quickest) if quickest else check.suite.timeout
            run = self._runs.run(check, files, {}, limit)
            self._seconds[check, files] = None if run.failure else run.process.seconds
            if run.failure and run.process.ending == "exited":
                self.unselectable.add(check)
        return self._seconds[check, files] is not None

    def _limit(self, check: PassedCheck, files: _Files) -> float:
        usual = self._seconds.get((check, files)) or check.seconds
        # At the lowest priority, a run may only be waiting for its turn.
        crowding = min(max(os.getloadavg()[0] / (os.cpu_count() or 1), 1), _MOST_CROWDING)
        return min(check.suite.timeout, (HANG_FACTOR * usual + HANG_SECONDS) * crowding)

    def _with(self, check: PassedCheck, files: _Files, fault: Fault) -> SuiteRun:
        altered = {fault.path: fault.apply(self._sources[fault.path])}
        return self._runs.run(check, files, altered, self._limit(check, files))

    def _try(self, check: PassedCheck, files: _Files, fault: Fault) -> Verdict | None:
        """Return None if these files do not notice the fault.

        A catch needs the same test to fail twice with the fault, and to pass twice without it.
        """
        flaky = self._flaky[check]
        flaky.update(check.flaky)
        if not (run := self._with(check, files, fault)).failure:
            return None
        hung = run.process.ending == "timeout"
        if not hung and did_not_compile(run.output):
            return Verdict("uncompiled")
        if not (files or hung) and (verdict := self._explain_whole(check, fault, run)):
            return verdict
        failed = _failed(run, files) - flaky
        if failed and (hung or self._is_in_doubt(check, files)) and not self._passes_again(check, files):
            if files:
                return None
            if not (failed := failed - flaky - _unnamed(files)):
                return Verdict("not_tried", f"the check {check.name} now fails without a fault too")
        if files and not failed:
            return None
        again = self._with(check, files, fault)
        if repeated := failed & _failed(again, files):
            self._is_loaded[fault.path] = True
            return Verdict("caught", failed=frozenset(repeated))
        if not again.failure and (hung or not failed):  # The machine was busy, or a known flaky test failed.
            return None
        flaky.update(failed)
        return Verdict("not_tried", FLAKY)

    def _explain_whole(self, check: PassedCheck, fault: Fault, run: SuiteRun) -> Verdict | None:
        """Judge a failure of the whole check without running all of it again, where that is possible."""
        tests = having(run.results.outcomes, "failed") if run.results else []
        if not tests and run.process.ending == "exited" and (check.suite.junit or not check.select):
            # It may be a linter or a threshold of coverage, and it may be a test.
            return Verdict("not_tried", f"the check {check.name} fails with it, and reports no failed test")
        tests = [name for name in tests if name not in self._flaky[check]]
        files = tuple(self._tests.holding(tests, fault.path)) if check.select else ()
        if files and self._is_usable(check, files) and (verdict := self._try(check, files, fault)):
            self._learned[check, fault.path] = files
            return verdict
        return None

    def _is_in_doubt(self, check: PassedCheck, files: _Files) -> bool:
        """Whether to run the files without a fault once more, before a failure counts.

        They passed in the check itself. Chosen files have also passed alone, which must do if time is short.
        """
        seconds = self._seconds.get((check, files)) if files else None
        is_short = bool(seconds and self._runs.seconds_left < _AMPLE_RUNS * seconds)
        return (check, files) not in self._steady and not is_short

    def _passes_again(self, check: PassedCheck, files: _Files) -> bool:
        """Run the files without a fault once more. On a machine that is now busier, they get more time."""
        run = self._runs.run(check, files, {}, check.suite.timeout)
        if not run.failure:
            self._steady.add((check, files))
            self._seconds[check, files] = max(run.process.seconds, self._seconds.get((check, files)) or 0)
        else:
            self._seconds[check, files] = None
            self._flaky[check].update(_failed(run, files) if run.process.ending == "exited" else ())
        return not run.failure

    def _loads(self, check: PassedCheck, fault: Fault) -> bool:
        """Whether the tests fail when the file does nothing but fail. If not, they never saw the fault."""
        is_python = fault.path.endswith(".py")
        broken = {fault.path: b"raise RuntimeError\n" if is_python else b"throw new Error();\n"}
        for files in self._selections(check, fault)[:1]:
            is_usable = self._is_usable(check, files)
            if is_usable and self._runs.run(check, files, broken, check.suite.timeout).failure:
                return True
        if not (check.select or check.suite.junit):
            return False
        run = self._runs.run(check, (), broken, check.suite.timeout)
        # A type checker that runs before the tests reads the source, whatever the tests load.
        is_compiled = fault.path.endswith((".go", ".rs"))
        return bool(run.failure and (is_compiled or run.has_report or not check.suite.junit))


def _unnamed(files: _Files) -> set[str]:
    """Stands for the failed test where a run hung, crashed or wrote no report."""
    return {f"a test in {files}"}


def _failed(run: SuiteRun, files: _Files) -> set[str]:
    if not run.failure:
        return set()
    return set(having(run.results.outcomes, "failed") if run.results else ()) or _unnamed(files)
