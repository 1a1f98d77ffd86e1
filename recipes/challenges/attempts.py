"""Runs one test file once, as nearly alone as the check allows, in a fresh copy of one side of the change."""

import re
import shlex
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from executor.checks.declared_tests import declared_tests, names_in_source
from executor.checks.junit import Results, read_junit
from executor.checks.report_files import ReportError, read_reports
from executor.checks.selecting import run_selected
from executor.checks.testing import SuiteRun, run_suite
from executor.checks.workspace import Workspace
from executor.code.change import Change, FileChange, FileState
from executor.code.errors import ExecutorError
from recipes.challenges.causes import Cause, Reader
from recipes.challenges.output import shortened
from recipes.challenges.target import Target, TargetCheck
from recipes.challenges.watch import Watch

#: With `select`, one test file gets the check's own time limit, up to this.
MAX_TEST_SECONDS = 300
MAX_OUTPUT = 8000
#: Stands for all of a file's tests, where no report tells them apart.
WHOLE_FILE = ""

#: pytest is asked for this report, in case the check's command asks for none.
_OWN_REPORT = ".ricefactor-challenge.xml"
_NOTHING_RAN = re.compile(
    r"^Ran 0 tests|no tests ran|no tests to run|No tests? (files )?found|^\W*pass 0$|^\s*0 passing"
    r"|^Ran (\d+) tests? .*\s+OK \(skipped=\2\)",
    re.MULTILINE,
)


class CancelledError(Exception):
    """The work is no longer wanted."""


@dataclass(frozen=True)
class Attempt:
    """What became of the file's tests. With neither passes nor failures, none of them ran."""

    output: str
    passed: frozenset[str] = frozenset()
    failed: dict[str, Cause] = field(default_factory=dict)
    #: Why the command was stopped, as the end of a sentence.
    stopped: str = ""
    #: The project's other files that the run wrote.
    touched: list[str] = field(default_factory=list)
    #: If no test ran, or it cannot be told: why.
    doubt: str = ""

    def outcome(self, name: str) -> Cause | str:
        """Return "passed", the cause of the test's failure, or nothing if it did not run."""
        if name == WHOLE_FILE and self.failed:
            return next(iter(self.failed.values()))
        if self.passed and (name == WHOLE_FILE or {name, WHOLE_FILE} & self.passed):
            return "passed"
        return self.failed.get(name) or self.failed.get(WHOLE_FILE) or ""


@dataclass(frozen=True)
class _Control:
    """What a whole check does without the challenger's test."""

    run: SuiteRun
    touched: frozenset[str]


class Runner:
    """Runs test files on one target. It remembers each check's run without them."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._controls: dict[tuple[str, bool], _Control] = {}

    def attempt(self, check: TargetCheck, path: str, source: str, *, with_change: bool) -> Attempt:
        """Run the test file. Nothing else of the challenger's is in the copy."""
        change = self.target.change if with_change else None
        self._require_wanted()
        self.target.log(f"Running {path} {'with' if with_change else 'without'} the change.")
        with check.open(change) as space:
            try:
                Change((FileChange(None, path, None, FileState(source.encode())),)).write_to(space.folder)
            except (OSError, ExecutorError):
                return Attempt("", doubt="a file or link is in the way of its path")
            watch = Watch(space, change, [path, _OWN_REPORT, check.suite.junit, check.suite.coverage])
            declared = {name for name, _ in declared_tests({path: FileState(source.encode())})}
            run = self._run(_narrowed(space, check, path, declared), check, path)
            output = shortened(run.output, MAX_OUTPUT)
            if run.process.ending != "exited":
                return Attempt(output, stopped=run.failure)
            touched, results = {*watch.written(), *watch.created()}, run.results or _own_report(space, run)
            aliases = [root for root, shown in space.sandbox.readable_at.items() if shown == space.folder]
        roots = [str(root) for root in (space.cwd, *aliases)]
        reader = Reader(path, source, watch.files, roots, self.target.test_globs)
        if touched:  # The check's own command may write these, as a build does.
            touched -= self._control(check, with_change).touched
        if results and results.outcomes:
            found = self._from_report(check, reader, declared, results, run, with_change=with_change)
        else:
            found = self._from_output(check, reader, declared, run, with_change=with_change)
        if with_change and space.outdated and found.outcome(WHOLE_FILE) == "unloaded":
            found = Attempt("", doubt="it cannot be loaded, and the change's dependencies are not installed")
        return replace(found, output=output, touched=sorted(touched))

    def _run(self, space: Workspace, check: TargetCheck, path: str = "") -> SuiteRun:
        cancelled = self.target.cancelled
        if check.select and path:
            seconds = min(check.suite.timeout, MAX_TEST_SECONDS)
            run = run_selected(space, check, [path], cancelled=cancelled, timeout=seconds)
        else:
            suite = replace(check.suite, coverage="")
            run = run_suite(space, suite, log=lambda _: None, cancelled=cancelled, retry=False)
        self._require_wanted()
        return run

    def _require_wanted(self) -> None:
        if self.target.cancelled():
            raise CancelledError

    def _control(self, check: TargetCheck, with_change: bool) -> _Control:
        if (key := (check.name, with_change)) not in self._controls:
            self.target.log(f"Running the check “{check.name}” without the challenger's test, to compare.")
            change = self.target.change if with_change else None
            with check.open(change) as space:
                watch = Watch(space, change, [])
                run = self._run(space, check)
                self._controls[key] = _Control(run, frozenset({*watch.written(), *watch.created()}))
        return self._controls[key]

    def _from_report(
        self, check: TargetCheck, reader: Reader, declared: set[str], results: Results, run: SuiteRun,
        *, with_change: bool,
    ) -> Attempt:  # fmt: skip
        """Pick the file's own tests from a report, which may hold others."""
        is_go = reader.path.endswith(".go")
        own = [name for name in results.outcomes if _names_file(name, reader.path)]
        if not own and (check.select or is_go):  # Elsewhere another file's test may have the same name.
            own = [name for name in results.outcomes if declared & names_in_source(name)]
        if not (own or is_go):
            others = self._control(check, with_change).run.results
            own = [name for name in results.outcomes if not (others and name in others.outcomes)]
        if results.unloaded and (own or is_go) and set(own) <= set(results.unloaded):
            return Attempt("", failed={WHOLE_FILE: "unloaded"})
        failed = {name: reader.cause(results.messages[name]) for name in own if name in results.messages}
        for name, cause in failed.items():
            if cause == "other" and len(results.messages) == 1:  # The report may lack the traceback.
                failed[name] = reader.cause(run.output)
        # Go also fails a test when one of its subtests fails.
        failed = {
            name: why for name, why in failed.items() if not any(n.startswith(f"{name}/") for n in failed)
        }
        passed = frozenset(name for name in own if results.outcomes[name] == "passed")
        return Attempt("", passed, failed, doubt="it was skipped" if own else "the check did not collect it")

    def _from_output(
        self, check: TargetCheck, reader: Reader, declared: set[str], run: SuiteRun, *, with_change: bool
    ) -> Attempt:
        """Judge by the exit status, where there is no report."""
        if not run.failure:
            if _NOTHING_RAN.search(run.output) and not re.search(r"^ok .*\ds$", run.output, re.MULTILINE):
                return Attempt("", doubt="it was skipped, or not collected")
            return Attempt("", frozenset([WHOLE_FILE]))
        if not check.select and self._control(check, with_change).run.failure:
            return Attempt("", doubt="the check fails without it too, and has neither `select` nor a report")
        cause = reader.cause(run.output)
        is_named = _names_file(run.output, reader.path) or any(name in run.output for name in declared)
        if check.select and not is_named and cause != "unloaded":
            if run.process.returncode in (126, 127) or _NOTHING_RAN.search(run.output):
                return Attempt("", doubt=f"the check's `select` {run.failure}")
            cause = "other"
        return Attempt("", failed={WHOLE_FILE: cause})


def _narrowed(space: Workspace, check: TargetCheck, path: str, declared: set[str]) -> Workspace:
    """Have pytest and Go run only this file's tests, even where the command asks for more."""
    name, variables = PurePosixPath(path).name, dict(space.variables)
    if name.endswith(".py"):
        options = [f"--junitxml={space.cwd / _OWN_REPORT}"]
        if not check.select and re.fullmatch(r"[\w.-]+", name):
            options += ["--continue-on-collection-errors", "-k", name]
        variables["PYTEST_ADDOPTS"] = (
            f"{space.sandbox.project_env.get('PYTEST_ADDOPTS', '')} {shlex.join(options)}"
        )
    elif name.endswith(".go") and declared:
        only = f"-run=^({'|'.join(sorted(declared))})$"
        variables["GOFLAGS"] = f"{space.sandbox.project_env.get('GOFLAGS', '')} {only}".strip()
    return replace(space, variables=variables)


def _own_report(space: Workspace, run: SuiteRun) -> Results | None:
    try:
        return read_junit(
            read_reports(space.folder, _OWN_REPORT), space.cwd, command_failed=not run.process.ok
        )
    except ReportError:
        return None


def _names_file(text: str, path: str) -> bool:
    """Return whether a test's name, or some output, names the file or its Python module."""
    name = PurePosixPath(path).name.removesuffix(".py")
    return bool(re.search(rf"(^|[\s/.(\"']){re.escape(name)}($|[\s.:)\"'])", text))
