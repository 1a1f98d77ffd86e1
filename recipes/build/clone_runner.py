"""Agents at work on existing code, in a private clone that has the project's dependencies."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from executor.checks.clone import Clone
from executor.checks.workspace import open_workspace
from executor.code.change import Change
from executor.code.errors import StaleChangeError
from executor.repositories.scratch import scratch_folder
from executor.sandbox import Sandbox
from recipes.build.agent_runner import AgentRunner
from recipes.build.job import UNSANDBOXED
from recipes.build.progress import Progress

#: For `may_write`: which files a role may write is decided by `rule`, and not by their folder.
ANYWHERE = ("**",)
_DIFF_SHOWN = 500_000


def step_between(earlier: Change, later: Change) -> Change:
    """What turns the result of one change into that of another, where both start from the same files."""
    base = {**earlier.before, **later.before}
    return Change.between({**base, **earlier.after}, {**base, **later.after})


def followed_by(first: Change, second: Change) -> Change:
    """One change that does both."""
    before = {**second.before, **first.before}
    moves = {file.path: file.old_path for file in (*first.files, *second.files) if file.old_path}
    return Change.between(before, {**first.after, **second.after}, moves)


class CloneRunner(AgentRunner):
    """`change` is all that differs from the repository.

    `rule(role, step)` raises if a step is not allowed.
    """

    def __init__(self, progress: Progress) -> None:
        super().__init__(progress, "clone")
        self.change = self._earlier = Change(())
        self.rule: Callable[[str, Change], None] = lambda role, step: None
        self.on_change: Callable[[Change], None] = lambda change: None
        self.task |= {"source_dir": ".", "tests_dir": "."}
        self._stack, self._workspace = ExitStack(), ExitStack()

    def __enter__(self) -> Self:
        job, ground = self.job, self.job.ground
        with ExitStack() as stack, self.progress.stage("environment"):
            self.folder = stack.enter_context(scratch_folder(ground.project.store / "scratch"))
            stack.enter_context(self._workspace)
            self._open_clone()
            self._stack = stack.pop_all()
        if not job.sandbox.isolated:
            self.progress.note(UNSANDBOXED)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _open_clone(self) -> None:
        ground = self.job.ground
        space = self._workspace.enter_context(
            open_workspace(ground.project, None, log=self.progress.say, cancelled=self.job.is_stopped)
        )
        self.clone, self.worktree = Clone(ground.project, space, ground.reports), space.folder

    def renew(self) -> None:
        """Move the agent's change to a new clone. Ignored files and what it stored in git stay behind."""
        change, project = self.clone.change(), self.job.ground.project
        self._workspace.close()
        self._open_clone()
        if not project.remote and (stale := change.stale_paths(project.root)):
            raise StaleChangeError(
                f"{stale[0]} was changed in the working tree while the agent worked on it."
            )
        self.change = Change(())
        self.put(change)

    def put(self, change: Change) -> None:
        """Make the clone hold exactly this change."""
        step_between(self.change, change).write_to(self.worktree)
        self.change = change

    def _look_before(self, may_write: Sequence[str]) -> None:
        self._earlier = self.change

    def _look_after(self) -> list[str]:
        self.change = self.clone.change()
        self.on_change(self.change)
        return step_between(self._earlier, self.change).paths

    def _accept(self, role: str, changed: list[str], may_write: Sequence[str]) -> str:
        self.rule(role, step := step_between(self._earlier, self.change))
        return step.diff_text[:_DIFF_SHOWN]

    def _place(self) -> tuple[Sandbox, Path]:
        return self.clone.space.sandbox, self.clone.space.cwd
