"""The built-in green phase: every test that the red phase listed has to run and pass."""

from collections import Counter
from dataclasses import dataclass, field, replace

from executor.text import name_some
from recipes.checks.held_out import in_memory, on_disk
from recipes.checks.pytest_run import PytestRun, run_pytest
from recipes.checks.results import CheckRun
from recipes.checks.runner import ToolRunner
from recipes.errors import RefusedError
from recipes.files import Files, is_under
from recipes.layout import Layout
from recipes.report import CheckResult
from recipes.state import FrozenTests


@dataclass(frozen=True)
class PackageTests:
    """Runs a package's frozen tests on one version of its source, and keeps the runs for their coverage."""

    runner: ToolRunner
    layout: Layout
    source: Files
    tests: FrozenTests
    runs: list[PytestRun] = field(default_factory=list)

    def run_visible(self) -> CheckRun:
        """Run the visible tests, with no held-out file within reach."""
        ids = [name for name in self.tests.ids if not is_under(name, self.layout.holdout_dir)]
        return self._run(self.layout.tests_dir, ids, {})

    def run_held_out(self) -> CheckRun:
        """Run the held-out tests from memory, so that the tested code cannot read them."""
        ids = [name for name in self.tests.ids if is_under(name, self.layout.holdout_dir)]
        return self._run(self.layout.holdout_dir, ids, self.tests.held_out) if ids else CheckRun()

    def _run(self, folder: str, ids: list[str], held_out: Files) -> CheckRun:
        run = run_pytest(
            self.runner,
            self.source | self.tests.visible | on_disk(held_out),
            [folder],
            self.layout.folders,
            held_out=in_memory(held_out),
            measure=[path for path in self.source if path.endswith(".py")],
            helper_folders=[self.layout.tests_dir, self.layout.holdout_dir],
        )
        self.runs.append(run)
        return evaluate(run, ids)


def evaluate(run: PytestRun, expected: list[str]) -> CheckRun:
    """Return the result of a pytest run in which the `expected` tests all had to run."""
    failed = {
        name: f"{run.breakdown}\n{run.details.get(name) or run.output}".strip()
        for name in _failures(run, expected)
    }
    first = next(iter(failed.values()), "")
    errors = [line[1:].strip()[:300] for line in first.splitlines() if line.startswith("E ")]
    found = CheckRun(outcomes=run.outcomes, failed=failed, cause=run.breakdown or next(iter(errors), ""))
    return replace(found, results=[CheckResult(name="pytest", passed=not failed, summary=found.summary)])


def _failures(run: PytestRun, expected: list[str]) -> list[str]:
    """Return the tests that failed. Raise RefusedError if the code kept tests from running instead."""
    if run.rigged:
        raise RefusedError("The code patches the test runner: a test that must fail was reported as passed.")
    if skipped := run.having("skipped"):
        raise RefusedError(f"A skip is a failure, and these tests were skipped: {name_some(_bare(skipped))}.")
    failed = run.having("failed")
    if run.breakdown or run.status == 4:  # 4: a conftest.py could not be loaded.
        return failed or ["the whole run"]
    if run.status not in (0, 1, 5) or any(name not in run.outcomes for name in run.collected):
        raise RefusedError("An early exit is a failure: the test run exited before every test had run.")
    if missing := [
        name for name in _missing(expected, run) if not is_under(name.split("::")[0], *run.uncollected)
    ]:
        raise RefusedError(
            f"A missing test is a failure, and these did not run: {name_some(_bare(missing))}."
        )
    return failed


def _missing(expected: list[str], run: PytestRun) -> list[str]:
    """Return the expected tests that did not run.

    Each test's cases are counted, since parameters from the package had other ids in the red phase.
    """
    wanted, ran = Counter(map(function_of, expected)), Counter(map(function_of, run.outcomes))
    return [
        name
        for name in expected
        if name not in run.outcomes and ran[function_of(name)] < wanted[function_of(name)]
    ]


def function_of(test_id: str) -> str:
    """Return a test's id without its parameters, which could give away a held-out value."""
    path, separator, name = test_id.partition("::")
    return path + separator + name.partition("[")[0]


def _bare(test_ids: list[str]) -> list[str]:
    return list(dict.fromkeys(map(function_of, test_ids)))
