"""Running only some of a check's test files, through its `select` command."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from executor.checks.testing import Suite, SuiteRun, run_suite
from executor.checks.workspace import Workspace


class Selectable(Protocol):
    """A check, as the server stores it or as a project file gives it."""

    @property
    def suite(self) -> Suite:
        """The whole check."""

    @property
    def select(self) -> str:
        """A command that runs only the test files put in for `{files}`."""


def select_command(select: str, files: Sequence[str]) -> str:
    """Put the files in for `{files}`, so that neither the shell nor the runner takes one for an option."""
    if not (files and "{files}" in select):
        raise ValueError("Give at least one test file, and a command that has {files}.")
    paths = [f"./{path}" if path.startswith(("-", "@", "+")) else path for path in files]
    return select.replace("{files}", shlex.join(paths))


def run_selected(
    space: Workspace,
    check: Selectable,
    files: Sequence[str],
    *,
    log: Callable[[str], None] = lambda line: None,
    cancelled: Callable[[], bool] = lambda: False,
    timeout: float | None = None,
) -> SuiteRun:
    """Run these test files once, with no retry. Their paths start at the top of the repository.

    The check's test report is read if the command writes it, and coverage is not. A runner may run more than
    was asked for: Go runs each file's whole package.
    """
    command = select_command(check.select, files)
    if space.trusted_commands and check.select in space.trusted_commands:
        space = replace(space, trusted_commands=[command])
    suite = Suite(command, timeout or check.suite.timeout, check.suite.junit)
    return run_suite(space, suite, log=log, cancelled=cancelled, retry=False)
