"""The built-in check of `impl`, for a repository that has no checks of its own."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from executor.code.change import Change
from recipes.changes import NOTHING, files_of
from recipes.checks.green import evaluate
from recipes.checks.pytest_run import PytestRun, run_pytest
from recipes.checks.red import missing_import
from recipes.checks.results import CheckRun
from recipes.checks.runner import ToolRunner
from recipes.files import read_folders


class RelatedTests:
    """The tests that a plan names have to pass, and so do the other pytest tests that pass today."""

    def __init__(self, runner: ToolRunner, target: str, related: Sequence[str]) -> None:
        self._runner, self._target = runner, target
        self._tests = [name for name in related if self._is_test_file(name.partition("::")[0])]
        self._tests += self._other_passing_tests() if target.endswith(".py") else []
        self._expected = self._baseline()

    def run(self, change: Change) -> CheckRun:
        """Run the tests with the change. If they cannot be run here, the result lists no check."""
        if self._expected is None:
            return CheckRun()
        return evaluate(self._pytest(self._tests, change), self._expected)

    def _other_passing_tests(self) -> list[str]:
        root, related = self._runner.config.tests_root, self._tests
        passing = self._pytest([root]).having("passed") if (self._runner.snapshot / root).is_dir() else []
        return [
            name
            for name in passing
            if not any(name == each or name.startswith((f"{each}::", f"{each}[")) for each in related)
        ]

    def _baseline(self) -> list[str] | None:
        """Return the ids of the tests that have to pass, or None if they cannot be run here."""
        note = self._runner.progress.note
        if not self._tests:
            note("The plan names no pytest file that exists, so no test was run.")
            return None
        run = self._pytest(self._tests)
        missing = missing_import(run)
        own_names = {f"'{part.removesuffix('.py')}" for part in PurePosixPath(self._target).parts}
        if missing.startswith("ModuleNotFoundError") and not any(name in missing for name in own_names):
            note(f"The related tests were not run, as they need more than pytest ({missing}).")
            return None
        self._tests += [f"--deselect={name}" for name in run.having("skipped")]
        return [name for name in run.collected if run.outcomes.get(name) != "skipped"]

    def _pytest(self, tests: list[str], change: Change = NOTHING) -> PytestRun:
        """The tests may need any file of the repository, so they get a copy of all of them."""
        files = read_folders(self._runner.snapshot, [""]) | files_of(change)
        files.pop(".git")
        frozen = sorted({name.partition("::")[0] for name in tests if not name.startswith("-")})
        return run_pytest(self._runner, files, tests, frozen)

    def _is_test_file(self, path: str) -> bool:
        root = self._runner.snapshot
        inside = (root / path).resolve().is_relative_to(root) and not path.startswith(("-", "/"))
        return path.endswith(".py") and path != self._target and inside and (root / path).is_file()
