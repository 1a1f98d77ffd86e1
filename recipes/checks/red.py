"""The built-in red phase: lists the tests, and makes sure that they fail while there is no code."""

import ast
import re
from collections.abc import Iterator

from executor.text import name_some
from recipes.checks.pytest_run import PytestRun, run_pytest
from recipes.checks.runner import ToolRunner
from recipes.errors import RefusedError
from recipes.files import Files, is_under
from recipes.layout import Layout
from recipes.state import FrozenTests

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_MAY_FALL_BACK = re.compile(r"^\s*except\b|\b(suppress|find_spec|getattr|hasattr|vars)\(", re.MULTILINE)
_IMPORT_ERROR = re.compile(r"^E\s+((ModuleNotFound|Import)Error: .*)", re.MULTILINE)


def red_phase(runner: ToolRunner, layout: Layout, visible: Files, held_out: Files) -> FrozenTests:
    """Run the tests against a placeholder package, and return them frozen."""
    files, folders = visible | held_out, [layout.tests_dir, layout.holdout_dir]
    run = run_pytest(
        runner, files, folders[:1], folders[:1], placeholder=layout.package, helper_folders=folders
    )
    _require_runnable(run)
    # A file that needs the real package just to load counts as red, and its tests are read from its text.
    unloaded = [*run.uncollected] if run.collected or run.uncollected else [layout.tests_dir]
    listed = [name for path in files if is_under(path, *unloaded) for name in _written_ids(path, files[path])]
    ids = run.collected + listed
    shown = [name for name in ids if not is_under(name, layout.holdout_dir)]
    if not shown:
        raise RefusedError(f"The test generator wrote no tests in {layout.tests_dir}.")
    passed = run.having("passed")
    if any(map(_MAY_FALL_BACK.search, files.values())):
        # The placeholder has every name, so it hides tests that bring their own code for a missing one.
        bare = run_pytest(runner, files, folders[:1], folders[:1], helper_folders=folders)
        passed = list(dict.fromkeys([*passed, *bare.having("passed")]))
    if set(shown) <= set(passed):
        raise RefusedError(
            "Red phase: the tests should fail first, but they pass with no implementation, so they do not "
            f"test it: {name_some(shown)}."
        )
    return FrozenTests(visible=visible, held_out=held_out, ids=ids, passed_early=passed)


def missing_import(run: PytestRun) -> str:
    """Return the import error that kept tests from loading, if one did."""
    complaints = [run.output] if run.status == 4 else [run.details[path] for path in run.uncollected]
    found = _IMPORT_ERROR.search("\n".join(complaints))
    return found[1] if found else ""


def _require_runnable(run: PytestRun) -> None:
    if run.rigged:
        raise RefusedError("The tests patch the test runner: a test that must fail was reported as passed.")
    if skipped := run.having("skipped"):
        raise RefusedError(
            f"A skipped or xfail test is a failure, and these are skipped: {name_some(skipped)}."
        )
    if run.breakdown or run.status is None:
        cause = run.breakdown or f"the run exited early. {run.output[-500:]}"
        raise RefusedError(f"Red phase: the tests cannot be run: {cause}")
    if missing := missing_import(run):
        raise RefusedError(
            f"Red phase: the tests cannot be loaded: {missing}. "
            'If they need a package, list it under "python_dependencies" in components.json.'
        )
    if never_ran := [name for name in run.collected if name not in run.outcomes]:
        raise RefusedError(f"Red phase: the test run exited early, before {name_some(never_ran)}.")


def _written_ids(path: str, text: str) -> Iterator[str]:
    functions = (ast.FunctionDef, ast.AsyncFunctionDef)
    for node in ast.parse(text.lstrip("\ufeff")).body if _TEST_FILE.search(path) else ():
        inside, prefix = [node], ""
        if isinstance(node, ast.ClassDef) and node.name.startswith("Test"):
            inside, prefix = node.body, f"{node.name}::"
        for each in inside:
            if isinstance(each, functions) and each.name.startswith("test"):
                yield f"{path}::{prefix}{each.name}"
