"""A task: an agent does what a person asked for, until the repository's checks pass."""

from dataclasses import dataclass, replace
from pathlib import Path

from executor.agents.base import ALLOWED_NOTE, STOPPED_NOTE
from executor.code.change import Change, FileChange
from recipes.agents.answers import TaskAnswer
from recipes.agents.prompts import bullets, fenced, render, section
from recipes.build.left_out import LEFT_OUT_NOTE, left_out_note
from recipes.build.loop import AgentLoop, BuildResult
from recipes.build.task_progress import ASKS, TaskProgress
from recipes.changes import NOTHING
from recipes.checks.repository import RepositoryChecks
from recipes.checks.results import CheckRun
from recipes.config import Config
from recipes.context import BuildContext, Request
from recipes.errors import InterruptedBuildError, RefusedError
from recipes.installing import dependency_rules
from recipes.report import RecipeReport

NAME = "task"
#: How many characters of conflicting edits the prompt shows.
_DIFF_SHOWN = 30_000


@dataclass(frozen=True)
class Task:
    """What a person asked for, and all that has happened to the task since."""

    text: str
    memory: Path  # Where its agent keeps its session.
    work: Change | None = None  # What earlier runs left.
    said: tuple[str, ...] = ()  # What people have added.
    review: str = ""  # Why its proposal came back.
    #: The notes of its last run. Those on what the agent tried to reach, or was left out, are kept.
    notes: tuple[str, ...] = ()


def run_task(task: Task, request: Request, config: Config) -> BuildResult:
    """Carry out a task. It takes no lock, so tasks run side by side. Raises SetupError."""
    context = BuildContext(request, config)
    context.scratch = context.repo_settings.project.store / "scratch"
    notes = [note for note in task.notes if note.startswith((STOPPED_NOTE, ALLOWED_NOTE, LEFT_OUT_NOTE))]
    report = RecipeReport(name=NAME, notes=notes, work_kept=bool(task.work and task.work.files))
    loop = TaskBuild(TaskProgress(context, report), task)
    return replace(loop.build_alone(), answer=loop.answer)


class TaskBuild(AgentLoop[TaskAnswer]):
    """Every prompt repeats the whole task, so it does not matter whether the agent's session was kept."""

    answer_type, checks_are_called = TaskAnswer, "checks"

    def __init__(self, progress: TaskProgress, task: Task) -> None:
        super().__init__(progress)
        self.task, self.said, self.answer, self.conflicts = task, list(task.said), TaskAnswer(), NOTHING
        self.role = "review_responder" if task.review else "implementer"
        self.checks, self.conversation = RepositoryChecks(progress), progress

    def set_up(self) -> None:
        agents, settings = self.agents, self.context.repo_settings
        self.progress.say(f"Task: {self.task.text.splitlines()[0]}")
        for text in filter(None, (*self.said, self.task.review)):
            self.progress.say(f"The agent is told: {text}")
        agents.open(settings.project, settings.reports)
        if self.task.work:
            self.conflicts = agents.carry(self.task.work)
        agents.memory = self.task.memory
        agents.on_change = lambda change: self.keep(Change((*change.files, *self._not_made_again())))
        agents.task |= {"recipe": NAME, "task": self.task.text}

    def run_stages(self) -> None:
        self.write_code("respond" if self.task.review else "implement", self.role)
        self.make_checks_pass()
        while self.context.inbox:  # Someone wrote to the agent while the checks ran.
            self.write_code("go on", self.role)
            self.make_checks_pass()

    def write_code(self, stage_name: str, role: str, **values: object) -> TaskAnswer:
        """A message from a person interrupts the agent, which then goes on. A question stops the task."""
        said = super().write_code(stage_name, role, **values)
        self.conversation.answered(said)
        self.answer = said.after(self.answer)
        if self.answer.question:
            raise InterruptedBuildError(ASKS + self.answer.question)
        if self.context.inbox:
            return self.write_code("go on", self.role)
        for file in self._not_made_again():
            self.progress.note(left_out_note(file.path, "its edit conflicted, and was not made again"))
        self.conflicts = NOTHING
        return self.answer

    def _not_made_again(self) -> list[FileChange]:
        """Return the conflicting edits to files that the agent has not changed since."""
        changed = set(self.work().paths)
        return [file for file in self.conflicts.files if changed.isdisjoint((file.old_path, file.new_path))]

    def run_checks(self) -> CheckRun:
        if not self.work().files:
            notes = self.agents.left_out.notes
            cause = (
                " ".join(["The agent left nothing to propose.", *notes])
                if notes
                else "The agent changed nothing."
            )
            raise RefusedError(f"{cause} It said: {self.answer.summary or 'nothing'}")
        return self.checks.run(self.work())

    def prompt(self, role: str, **values: object) -> str:
        while self.context.inbox:
            self.said.append(self.context.inbox.pop(0))
            self.progress.say(f"The agent is told: {self.said[-1]}")
        task, checks, failures = self.task, self.context.repo_settings.checks, str(values.get("failures", ""))
        parts = {
            "task": task.text,
            "checks": bullets(f"`{suite.command}`" for suite in checks.values()) or "There are none.",
            "dependency_rules": dependency_rules(self.context.repo_settings.project),
            "work": section("Your work so far, which is in the clone", bullets(self.work().paths[:100])),
            "said": section("What people have added since, oldest first", bullets(self.said)),
            "review": section("Why your proposal came back; deal with this now", task.review),
            "conflicts": section(
                "These edits of yours conflict with the branch, and are not in the clone; make them again",
                fenced(self.conflicts.diff_text[:_DIFF_SHOWN]) if self.conflicts.files else "",
            ),
            "failures": section("What is wrong with your work; fix the cause now", failures),
        }
        return render("task", parts)
