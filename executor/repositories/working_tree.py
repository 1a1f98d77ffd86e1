"""A repository that is someone's folder."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from executor.code.change import Prepared
from executor.code.commit import wrong_branch
from executor.code.errors import RepositoryBusyError
from executor.code.git import Position, position
from executor.code.sources import Folder, Source
from executor.code.worktree import tree_fingerprint
from executor.repositories.scratch import copy_tree, remove_tree


@dataclass(frozen=True)
class WorkingTree:
    """A `Codebase` whose files are always read as they stand on disk."""

    root: Path
    binary_files: Sequence[str] = ()

    def position(self, branch: str = "") -> Position:
        now = position(self.root)
        if branch and now.branch != branch:
            raise wrong_branch(self.root, branch, now.branch)
        return now

    def has(self, commit: str) -> bool:
        return True

    def choose_base(self, wanted: str, tip: str) -> str:
        return tip

    def grep_scope(self, at: str) -> str:
        return "--untracked"

    def read(self, at: str = "") -> AbstractContextManager[Source]:
        return nullcontext(Folder(self.root, self.binary_files))

    def checkout(self, at: str = "") -> AbstractContextManager[Source]:
        return self.read()

    def fingerprint(self, at: str = "") -> str:
        return tree_fingerprint(self.root)

    def copy(self, at: str, target: Path) -> tuple[str, list[str]]:
        for _ in range(5):
            tree, paths = self.fingerprint(), copy_tree(self.root, target)
            if self.fingerprint() == tree:
                return tree, paths
            remove_tree(target)
        raise RepositoryBusyError(f"{self.root} kept changing while it was being copied. Try again.")

    def as_stored(self, at: str, prepared: Prepared) -> Prepared:
        return prepared  # The files are written as they are, and git converts them when it commits.
