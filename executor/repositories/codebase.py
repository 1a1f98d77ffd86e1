"""What every kind of repository offers: reading a tree and making a scratch copy."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from executor.code.change import Prepared
from executor.code.git import Position
from executor.code.sources import Source


class Codebase(Protocol):
    """`at` is a commit or a tree. A working tree is always taken as it stands, whatever `at` says."""

    @property
    def root(self) -> Path:
        """Where git is run."""

    def position(self, branch: str = "") -> Position:
        """Where a change for `branch`, or for the usual one, would go.

        Refuses a branch that cannot take one.
        """

    def has(self, commit: str) -> bool:
        """Return whether the files at this commit can be read without a fetch."""

    def choose_base(self, wanted: str, tip: str) -> str:
        """Return the commit to prepare a change on: `wanted` where that is possible, or else `tip`."""

    def grep_scope(self, at: str) -> str:
        """Return the argument that makes `git grep` search these files."""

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

    def as_stored(self, at: str, prepared: Prepared) -> Prepared:
        """Return a change that git did not make, with its files in the form in which they are kept here."""
