"""What every kind of repository offers: reading a tree, making a scratch copy and landing changes."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from executor.code.change import Change
from executor.code.commit import CommitInfo
from executor.code.git import Position
from executor.code.port import Log
from executor.code.sources import Source


@dataclass(frozen=True)
class Step:
    """One change to land. Only a working tree can take it without a `commit`."""

    id: str
    change: Change
    commit: CommitInfo | None
    #: In a remote, git's tree with this change and the steps before it.
    tree: str = ""
    #: In a working tree, whether the files are in place and only the commit is missing.
    written: bool = False


class Codebase(Protocol):
    """`at` is a commit or a tree. A working tree is always taken as it stands, whatever `at` says."""

    @property
    def root(self) -> Path:
        """Where git is run."""

    def position(self, branch: str = "") -> Position:
        """Where a change for `branch`, or for the usual one, would go.

        Refuses a branch that cannot take one.
        """

    def read(self, at: str) -> AbstractContextManager[Source]:
        """The files."""

    def checkout(self, at: str) -> AbstractContextManager[Source]:
        """The files, for a tool that needs them on disk under the source's `root`.

        It must not change them.
        """

    def fingerprint(self, at: str) -> str:
        """What tells these files from any others."""

    def copy(self, at: str, target: Path) -> tuple[str, list[str]]:
        """Make a scratch copy that shares nothing with the repository. Returns its fingerprint and paths."""

    def land(
        self, onto: Position, steps: Sequence[Step], ready: Callable[[list[str]], None], log: Log
    ) -> list[str | None]:
        """Land the steps in order, and return their commits.

        `ready` gets the commits that are known by then, at the last moment at which raising stops it all.
        """
