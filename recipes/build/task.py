"""A task: an agent does what a person asked for, until the repository's checks pass."""

from dataclasses import dataclass
from pathlib import Path

from executor.agents.base import ALLOWED_NOTE, STOPPED_NOTE
from executor.code.change import Change
from recipes.agents.answers import TaskAnswer
from recipes.agents.prompts import bullets, fenced, render, section
from recipes.build.clone_runner import ANYWHERE, CloneRunner
from recipes.build.job import Crew, Job, Request
from recipes.build.progress import Progress
from recipes.build.repository_gates import RepositoryGates
from recipes.build.run import Outcome
from recipes.config import Config
from recipes.errors import InterruptedBuildError, RefusedError
from recipes.report import Draft, Log, RecipeReport

NAME = "task"
_DIFF_SHOWN = 30_000


@dataclass(frozen=True)
class Task:
    """`work` is what earlier runs left, `said` all that people have added, and `review` why it came back."""

    text: str
    memory: Path
    work: Change | None = None
    said: tuple[str, ...] = ()
    review: str = ""
    #: The notes of its last run. Those on what the agent tried to reach stay true, and are kept.
    notes: tuple[str, ...] = ()


def run_task(task: Task, request: Request, config: Config) -> Outcome:
    """Takes no lock, so tasks run side by side. Raises SetupError."""
    job = Job(request, config)
    job.emit(Log("info", f"Agent: {job.agent.label}"))
    notes = [note for note in task.notes if note.startswith((STOPPED_NOTE, ALLOWED_NOTE))]
    progress, answer = Progress(job, RecipeReport(name=NAME, notes=notes)), TaskAnswer()

    def work() -> Change | None:
        nonlocal answer
        with progress.attempt(), CloneRunner(progress) as agents:
            answer = _Errand(agents, task).run()
            if answer.question:
                raise InterruptedBuildError(f"The agent asks: {answer.question}")
            progress.end("built")
            return agents.change
        return None

    with Crew[Change | None](job) as crew:
        crew.start(NAME, work)
        change = crew.finished()[NAME]
    return Outcome([progress.report], change, job.agent_label, job.stop_reason, answer)


class _Errand:
    """Every prompt stands alone, so that it does not matter whether the agent's session was kept."""

    def __init__(self, agents: CloneRunner, task: Task) -> None:
        self.agents, self.task, self.said = agents, task, list(task.said)
        self.progress, self.job = agents.progress, agents.job
        self.gates = RepositoryGates(self.progress)
        self.conflicts = Change(tuple(agents.clone.carry(task.work))) if task.work else Change(())
        agents.change = agents.clone.change() if task.work else agents.change
        agents.memory = task.memory
        agents.on_change = lambda change: self.job.emit(Draft(change))
        agents.task |= {"recipe": NAME, "task": task.text}

    def run(self) -> TaskAnswer:
        report, limit = self.progress.report, self.job.config.max_test_fix_iterations
        role = "review_responder" if self.task.review else "implementer"
        answer = self._ask("respond" if self.task.review else "implement", role, "")
        while not answer.question:
            if self.job.inbox:
                answer = self._ask("go on", role, "").after(answer)
                continue
            if not self.agents.change.files:
                raise RefusedError(f"The agent changed nothing. It said: {answer.summary or 'nothing'}")
            with self.progress.stage("checks") as stage:
                judged = self.gates.judge(self.agents.change)
                report.gates = judged.gates
                stage.status = "failed" if judged.failed else "passed"
                stage.detail = judged.problem or ("they pass" if judged.gates else "the repository has none")
            if judged.failed:
                if report.fix_rounds >= limit:
                    raise RefusedError(f"The checks still fail after {limit} fix rounds: {judged.problem}.")
                report.fix_rounds += 1
                answer = self._ask(f"fix {report.fix_rounds}", "test_solver", judged.feedback).after(answer)
            elif not self.job.inbox:
                for note in judged.notes:
                    self.progress.note(note)
                break
        return answer

    def _ask(self, stage: str, role: str, failures: str) -> TaskAnswer:
        while self.job.inbox:
            self.said.append(self.job.inbox.pop(0))
        task, checks = self.task, self.job.ground.checks
        values = {
            "task": task.text,
            "checks": bullets(f"`{suite.command}`" for suite in checks.values()) or "There are none.",
            "work": section(
                "Your work so far, which is in the clone", bullets(self.agents.change.paths[:100])
            ),
            "said": section("What people have added since, oldest first", bullets(self.said)),
            "review": section("Why your proposal came back; deal with this now", task.review),
            "conflicts": section(
                "These edits of yours conflict with the branch, and are not in the clone; make them again",
                fenced(self.conflicts.diff_text[:_DIFF_SHOWN]) if self.conflicts.files else "",
            ),
            "failures": section("These checks fail with your work; fix the cause now", failures),
        }
        with self.progress.stage(stage):
            answer = self.agents.ask(role, render("task", values), TaskAnswer, ANYWHERE)
        self.conflicts = self.conflicts if self.job.inbox else Change(())
        return answer
