"""The change that is challenged, and the checks that can run a test on it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from executor.checks.testing import Suite
from executor.checks.workspace import Workspace
from executor.code.change import Change


@dataclass(frozen=True)
class TargetCheck:
    """One of the repository's checks."""

    name: str
    suite: Suite
    #: Runs only the test files put in for `{files}`. Without it, the check's own command is used.
    select: str
    #: Opens a fresh copy, with the target's change or with None, in which this check's reports can be read.
    open: Callable[[Change | None], AbstractContextManager[Workspace]]


@dataclass(frozen=True)
class Target:
    """What `challenge` and `reproduce` work on. Both raise the error if the first copy cannot be opened."""

    change: Change
    checks: Sequence[TargetCheck]
    #: The repository's own globs for test files.
    test_globs: Sequence[str] = ()
    log: Callable[[str], None] = lambda line: None
    cancelled: Callable[[], bool] = lambda: False
    #: Says whether a text holds a known secret. A test is shown just as it ran, so it cannot be masked.
    has_secret: Callable[[str], bool] = lambda text: False
