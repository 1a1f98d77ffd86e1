"""Reports a task as one conversation with one agent, where a recipe has stages and roles."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

from executor.agents import Activity
from executor.text import counted
from recipes.agents.answers import TaskAnswer, without_answer
from recipes.context import BuildContext
from recipes.progress import Progress
from recipes.report import Log, RecipeReport, Stage

ASKS = "The agent asks: "


class TaskProgress(Progress):
    """The report of a task."""

    def __init__(self, context: BuildContext, report: RecipeReport) -> None:
        super().__init__(context, report)
        self.show = self._show
        #: The agent's last message, and whether one of this step's messages held its answer as JSON.
        self._last_message, self._has_answered = "", False

    def _show(self, activity: Activity) -> None:
        if activity.kind == "message":
            self._last_message = without_answer(activity.text)
            self._has_answered |= self._last_message != activity.text
            activity = replace(activity, text=self._last_message)
        self.context.emit(activity)

    def answered(self, answer: TaskAnswer) -> None:
        """Add what the agent answered in a step. A summary that is only its last words is there already."""
        for text in dict.fromkeys((answer.summary, answer.reply)):
            if text and self._has_answered and text != self._last_message:
                self.context.emit(Activity("message", text))
        if answer.question:
            self.context.emit(Activity("question", answer.question))
        self._last_message, self._has_answered = "", False

    def log(self, level: Literal["info", "warning", "error"], text: str) -> None:
        self.context.emit(Log(level, text))

    def note(self, text: str) -> None:
        if text not in self.report.notes:
            self.context.emit(Activity("notice", text))
        super().note(text)

    def quote(self, role: str, line: str) -> None:
        self.say(line)

    def name_of(self, role: str) -> str:
        return "agent"

    def agent_in(self, role: str) -> str:
        return "The agent"

    def attempts(self, count: int) -> str:
        return f"{counted(count, 'attempt')} at a fix"

    def log_ending(self) -> None:
        error = self.report.error
        if error and not error.startswith(ASKS):
            self.log("error", error)
            self.context.emit(Activity("notice", error, "stopped" if self.context.is_stopped() else "failed"))
        else:
            self.say(error or "The agent has finished.")

    def log_stage(self, stage: Stage) -> None:
        if stage.name == "checks":
            self.say(f"Checks: {stage.detail}")
        elif stage.name == "refused":
            self.say(text := f"The work goes back to the agent. {stage.detail}")
            self.context.emit(Activity("notice", text, "failed"))

    @contextmanager
    def stage(self, name: str) -> Iterator[Stage]:
        if name != "checks" or not self.context.repo_settings.checks:
            with super().stage(name) as stage:
                yield stage
            return
        self.context.emit(entry := Activity("check", "Checks", "running"))
        try:
            with super().stage(name) as stage:
                yield stage
        except BaseException:
            self.context.emit(replace(entry, status="stopped"))
            raise
        output = "\n\n".join(f"{each.name}:\n{each.output}" for each in self.report.gates if each.output)
        self.context.emit(replace(entry, text=f"Checks: {stage.detail}", status=stage.status, output=output))
