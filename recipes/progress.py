"""Keeps one recipe's report up to date, and emits it whenever it changes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from executor.agents import Activity
from executor.code.errors import ExecutorError
from executor.text import storable
from recipes.context import BuildContext
from recipes.errors import FixableError, InterruptedBuildError, RefusedError, WriteLimitError
from recipes.report import Log, RecipeReport, RecipeStatus, Stage


class Progress:
    """The report of a recipe that is being worked on."""

    #: Gets each entry of the conversation. Only a task has one.
    show: Callable[[Activity], None] | None = None

    def __init__(self, context: BuildContext, report: RecipeReport) -> None:
        self.context = context
        self.report = report
        self.refused = False  # Whether the work was refused, so that the next build starts afresh.
        self.resumable = False  # Whether this build can go on with it all the same.

    def publish(self) -> None:
        """Emit a copy of the report as it is now."""
        self.context.emit(self.report.model_copy(deep=True))

    def log(self, level: Literal["info", "warning", "error"], text: str) -> None:
        """Log a line under the recipe's name."""
        self.context.emit(Log(level, f"[{self.report.name}] {text}"))

    def say(self, text: str) -> None:
        """Log an ordinary line."""
        self.log("info", text[:2000])

    def quote(self, role: str, line: str) -> None:
        """Log a line of what the agent says or does in this role."""
        self.say(f"{role}: {line}")

    def name_of(self, role: str) -> str:
        """Return what a message calls the agent in this role."""
        return role.replace("_", " ")

    def agent_in(self, role: str) -> str:
        """Return how a message begins that is about the agent itself, and not about its work."""
        return f"The agent ({role})"

    def attempts(self, count: int) -> str:
        """Return the words for this many attempts to fix the work."""
        return f"{count} fix rounds"

    def note(self, text: str) -> None:
        """Record something that the reviewer should know."""
        if text not in self.report.notes:
            self.report.notes.append(text)
            self.log("warning", text)

    def end(self, status: RecipeStatus, error: str | None = None) -> None:
        """Give the recipe its final status."""
        self.report.status, self.report.error = status, error and storable(error)
        self.log_ending()
        self.publish()

    def log_ending(self) -> None:
        """Log the final status."""
        status, error = self.report.status, self.report.error
        detail = error or (self.report.reason if status == "skipped" else "")
        self.log("error" if error else "info", status + (f": {detail}" if detail else ""))

    def log_stage(self, stage: Stage) -> None:
        """Log a stage that has ended."""
        self.say(f"{stage.name}: {stage.detail or 'done'}")

    def resume(self, saved: RecipeReport) -> None:
        """Go on from a checkpoint's report. The stage that saved it counts as passed."""
        self.report = saved.model_copy(deep=True)
        self.report.work_kept = True
        for stage in self.report.stages:
            stage.status = "passed" if stage.status == "running" else stage.status
        self.say("resuming with the tests and code that an earlier attempt left")

    def sum_up(self, parts: list[RecipeReport]) -> None:
        """Give a recipe that was split the worst status among its parts."""
        self.report.parts = self.report.dependencies = [part.name for part in parts]
        order: tuple[RecipeStatus, ...] = ("failed", "blocked", "built", "skipped")
        status = next(status for status in order if any(part.status == status for part in parts))
        errors = [f"{part.name}: {part.error}" for part in parts if part.status == status and part.error]
        self.end(status, " ".join(errors) or None)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Catch whatever stops the work in the block, and fail this recipe with it. Others go on."""
        try:
            self.context.check_stop()
            self.report.status = "running"
            yield
        except (RefusedError, InterruptedBuildError, ExecutorError, OSError, RecursionError) as error:
            self.refused = isinstance(error, RefusedError | RecursionError)
            self.resumable = isinstance(error, FixableError | WriteLimitError)
            self.end("failed", str(error))

    @contextmanager
    def stage(self, name: str) -> Iterator[Stage]:
        """Add a stage to the report for the length of the block. Set its `detail` to say how it went."""
        self.context.check_stop()
        stage, began = Stage(name=name, started=time.time()), time.monotonic()
        self.report.stages.append(stage)
        self.publish()
        try:
            yield stage
            stage.status = "passed" if stage.status == "running" else stage.status
            self.log_stage(stage)
        except BaseException:
            stage.status = "failed"
            raise
        finally:
            stage.seconds = time.monotonic() - began
