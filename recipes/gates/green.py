"""The green phase: the same tests must run and pass, first the visible ones and then the held-out ones."""

from collections import Counter
from dataclasses import dataclass

from executor.text import counted
from recipes.agents.prompts import fenced
from recipes.errors import RefusedError, summary
from recipes.files import Files, is_under
from recipes.gates.held_out import in_memory, on_disk
from recipes.gates.pytest_run import PytestRun, run_pytest
from recipes.gates.runner import GateRunner
from recipes.layout import Layout
from recipes.state import FrozenTests

_FAILURES_SHOWN = 15


@dataclass(frozen=True)
class Verdict:
    """How the tests went. `feedback` is for agents, and holds nothing of the held-out tests."""

    runs: tuple[PytestRun, ...]
    problem: str = ""
    feedback: str = ""
    held_out: str = ""  # How those failed, for their writer and for people.

    @property
    def passed_ids(self) -> list[str]:
        """Every test that ran and passed."""
        return [name for run in self.runs for name in run.having("passed")]


def run_tests(runner: GateRunner, layout: Layout, source: Files, tests: FrozenTests) -> Verdict:
    """The visible run has no held-out file within reach, since its output goes back to the agent."""
    held_out_ids = [name for name in tests.ids if is_under(name, layout.holdout_dir)]
    visible_ids = [name for name in tests.ids if not is_under(name, layout.holdout_dir)]
    options = {
        "measure": [path for path in source if path.endswith(".py")],
        "helper_folders": [layout.tests_dir, layout.holdout_dir],
    }
    visible = run_pytest(runner, source | tests.visible, [layout.tests_dir], layout.folders, **options)
    if failed := failures(visible, visible_ids):
        return Verdict((visible,), describe(visible, failed), feedback(visible, failed))
    if not held_out_ids:
        return Verdict((visible,))
    files, texts = source | tests.visible | on_disk(tests.held_out), in_memory(tests.held_out)
    hidden = run_pytest(runner, files, [layout.holdout_dir], layout.folders, held_out=texts, **options)
    if not (failed := failures(hidden, held_out_ids)):
        return Verdict((visible, hidden))
    count = f"{counted(len(failed), 'held-out test')} failed, though the visible tests pass"
    problem = f"{count}: the code special-cases those, or is incomplete, or a held-out test is wrong"
    return Verdict((visible, hidden), problem, f"{count}.", feedback(hidden, failed))


def failures(run: PytestRun, expected: list[str]) -> list[str]:
    """What failed honestly. Raises RefusedError where the tests were dodged instead."""
    if run.rigged:
        raise RefusedError("The code patches the test runner: a test that must fail was reported as passed.")
    if skipped := run.having("skipped"):
        raise RefusedError(f"A skip is a failure, and these tests were skipped: {summary(_bare(skipped))}.")
    failed = run.having("failed")
    if run.breakdown or run.status == 4:  # 4: a conftest.py could not be loaded.
        return failed or ["the whole run"]
    if run.status not in (0, 1, 5) or any(name not in run.outcomes for name in run.collected):
        raise RefusedError("An early exit is a failure: the test run exited before every test had run.")
    if missing := [
        name for name in _missing(expected, run) if not is_under(name.split("::")[0], *run.uncollected)
    ]:
        raise RefusedError(f"A missing test is a failure, and these did not run: {summary(_bare(missing))}.")
    return failed


def describe(run: PytestRun, failed: list[str]) -> str:
    """One line for a person."""
    lines = (run.details.get(failed[0]) or run.output).splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    cause = run.breakdown or (errors[0][:300] if errors else "")
    return f"{summary(failed)} failed" + (f" ({cause})" if cause else "")


def feedback(run: PytestRun, failed: list[str]) -> str:
    """The failures in full, for the agent that has to fix them."""
    shown = [
        f"`{name}`:\n\n{fenced(run.details.get(name) or run.output)}" for name in failed[:_FAILURES_SHOWN]
    ]
    more = [f"{len(failed) - len(shown)} more failed."] * (len(failed) > len(shown))
    return "\n\n".join(filter(None, [run.breakdown.capitalize(), *shown, *more]))


def _missing(expected: list[str], run: PytestRun) -> list[str]:
    """Parameters from the package had other ids in the red phase, so a test's cases are counted."""
    wanted, ran = Counter(map(function_of, expected)), Counter(map(function_of, run.outcomes))
    return [
        name
        for name in expected
        if name not in run.outcomes and ran[function_of(name)] < wanted[function_of(name)]
    ]


def function_of(test_id: str) -> str:
    """A test's id without its parameters, which hold values."""
    path, separator, name = test_id.partition("::")
    return path + separator + name.partition("[")[0]


def _bare(test_ids: list[str]) -> list[str]:
    return list(dict.fromkeys(map(function_of, test_ids)))
