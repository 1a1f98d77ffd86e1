"""Runs an agent in a private clone, one step at a time, and records what each step changed."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self

from executor.agents.base import Call, Reply
from executor.agents.command import STATE_VARIABLE, passed_variables
from executor.checks.clone import Clone
from executor.checks.registries import with_index_settings
from executor.checks.workspace import Project, open_workspace
from executor.code.change import Change
from executor.code.errors import ExecutorError, StaleChangeError
from executor.repositories.scratch import scratch_folder
from executor.text import name_some, storable, without_colours
from recipes.agents.answers import Answer, read_answer, reason_to_give_up
from recipes.build.kept_files import KeptFiles
from recipes.build.left_out import LeftOut
from recipes.build.write_limits import require_inside
from recipes.changes import NOTHING, step_between
from recipes.checks.runner import ToolRunner
from recipes.errors import BreachError, InterruptedBuildError, RefusedError, WriteLimitError
from recipes.files import Files, is_real_path, read_folders, require_real_folders, write_files
from recipes.progress import Progress
from recipes.report import Refused, Round

#: Takes a role and its step, and raises RefusedError if the step is not allowed.
Screen = Callable[[str, Change], None]

UNSANDBOXED = "Generated code and the agent ran with no sandbox, so held-out tests were not out of reach."
#: How many characters of a step's diff are stored.
_DIFF_STORED = 500_000


class AgentRunner:
    """Use it in a `with` block, which removes its files afterwards, and call `open` before `ask`."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.context = progress, progress.context
        #: Everything in the clone that differs from the project. `on_change` gets it after each step.
        self.change = NOTHING
        self.on_change: Callable[[Change], None] = lambda change: None
        #: The contents of the file that RICEFACTOR_TASK names.
        self.task: dict[str, object] = {"source_dir": ".", "tests_dir": "."}
        #: Where the agent keeps its session. A recipe has none, so that no role remembers another's step.
        self.memory: Path | None = None
        self._readable: list[Path] = []
        self._refused_hosts: set[str] = set()
        self._stack, self._workspace = ExitStack(), ExitStack()

    def __enter__(self) -> Self:
        self.folder = self._stack.enter_context(scratch_folder(self.context.scratch))
        self._stack.enter_context(self._workspace)
        if not self.context.sandbox.isolated:
            self.progress.note(UNSANDBOXED)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def open(self, project: Project, reports: Sequence[str] = ()) -> None:
        """Clone the project, with its dependencies. Files that match `reports` never count as work."""
        self._workspace.close()
        space = self._workspace.enter_context(
            open_workspace(project, None, log=self.progress.say, cancelled=self.context.is_stopped)
        )
        self._project, self._reports = project, reports
        self.left_out = LeftOut(self.progress)
        self.clone, self.worktree, self.change = Clone(project, space, reports), space.folder, NOTHING

    def renew(self, change: Change) -> None:
        """Go on in a new clone that holds `change`. Ignored files and new git objects stay behind."""
        self.open(self._project, self._reports)
        if not self._project.remote and (stale := change.stale_paths(self._project.root)):
            raise _stale(stale)
        self.put(change)

    def put(self, change: Change) -> None:
        """Make the clone hold exactly this change."""
        self.clone.write(step_between(self.change, change))
        self.change = change

    def carry(self, work: Change) -> Change:
        """Merge an earlier run's work into the clone. Return the part that conflicts, which is left out."""
        conflicts = Change(tuple(self.clone.carry(work)))
        self.change = self.clone.change()
        return conflicts

    def share(self, documents: Mapping[str, str]) -> str:
        """Put a recipe's files where the agent can read them, and return that folder."""
        write_files(folder := self.folder / "recipe", documents)
        self._readable.append(folder)
        return str(folder)

    def set_up_tools(self, packages: Sequence[str]) -> ToolRunner:
        """Make the Python environment of the built-in checks, and let the agent use it too."""
        tools = ToolRunner(self.progress, self.folder, self._project.root, packages)
        self.task["python"] = str(tools.environment.python)
        self._readable += tools.environment.paths
        return tools

    def make_folder(self, folder: str) -> None:
        """Create a folder in the clone, without following a link that an agent may have left there."""
        require_real_folders(self.worktree, folder)
        (self.worktree / folder).mkdir(parents=True, exist_ok=True)

    def read_folder(self, folder: str) -> Files:
        """Return the files in a folder of the clone, even ignored ones. A linked folder has none."""
        return read_folders(self.worktree, [folder]) if is_real_path(self.worktree, folder) else {}

    def ask(
        self, role: str, prompt: str, kind: type[Answer], screen: Screen = require_inside, **extra: str
    ) -> Answer:
        """Have the agent do one step, and return its answer. By default it may write nothing.

        An outage or an unusable answer is tried again, and uses up no fix round. `extra` is added to the
        task file.
        """
        config, failure, name = self.context.config, "", self.progress.name_of(role)
        for attempt in range(config.agent_retries + 1):
            if attempt:
                self.progress.say(f"the {name} {failure}; trying again")
            reply = self._call(role, prompt, screen, extra)
            failure = reply.failure
            if not failure:
                if reason := reason_to_give_up(reply.text):
                    raise BreachError(f"The {name} gave up: {reason}")
                try:
                    return read_answer(reply.text, kind)
                except ValueError as error:
                    failure = f"gave no usable answer: {error}"
            elif "Read-only file system" in failure:
                raise WriteLimitError(
                    f"The {name} tried to write outside the allowed folder, and {failure}. "
                    f"If the agent keeps its own state there, list the path in {STATE_VARIABLE}."
                )
            elif not reply.worth_retrying or attempt == config.agent_retries:
                break
            else:
                self._pause(config.retry_seconds * 2**attempt)
        raise InterruptedBuildError(f"{self.progress.agent_in(role)} {failure}")

    def _call(self, role: str, prompt: str, screen: Screen, extra: Mapping[str, str]) -> Reply:
        """Run the agent once, and record the call as a round, however it ends."""
        context, report, earlier = self.context, self.progress.report, self.change
        context.check_stop()
        call = self._prepare(role, prompt, extra)
        holdout_dir, hidden = extra.get("holdout_dir", ""), call.sandbox.hidden
        kept = KeptFiles(context.agent.kept_folders(hidden), hidden) if holdout_dir else None
        began = time.monotonic()
        reply = context.agent.run(call)
        seconds = time.monotonic() - began
        context.spend(reply.cost_usd)
        report.cost_usd += reply.cost_usd
        report.agent_seconds += seconds
        diff, error = "", reply.failure
        try:
            self.change = self.clone.change()
            self.on_change(self.change)
            self.left_out.update(self.clone, self.change, holdout_dir)
            step = step_between(earlier, self.change)
            diff = step.diff_text[:_DIFF_STORED]
            # This comes first, since a build that stops for a reason below resumes with the same tests.
            if kept and (copies := kept.holding(self.read_folder(holdout_dir), prompt)):
                raise BreachError(
                    f"The test generator saved held-out tests where later roles could read them: "
                    f"{name_some(copies)}. Remove that, and have the agent keep no record of its steps."
                )
            context.check_stop()
            if self.clone.stale:
                raise _stale(self.clone.stale)
            screen(role, step)
        except (RefusedError, InterruptedBuildError, ExecutorError) as refusal:
            error = str(refusal)
            raise
        finally:
            prompt, answer, diff, error = map(storable, (prompt, reply.text, diff, error))
            cost, model = reply.cost_usd, storable(reply.model_name, 200)
            context.emit(Round(report.name, role, prompt, answer, diff, seconds, cost, error, model))
        return reply

    def _prepare(self, role: str, prompt: str, extra: Mapping[str, str]) -> Call:
        """The whole clone is writable, so that a stray write is seen and named rather than lost."""
        context, space, task_file = self.context, self.clone.space, self.folder / "task.json"
        self.make_folder(str(self.task["source_dir"]))
        task_file.write_text(json.dumps({"role": role, **self.task, **extra}, indent=2))
        registries, granted = self._project.registries, context.granted_hosts
        sandbox = with_index_settings(space.sandbox) if registries or granted else space.sandbox
        sandbox = replace(
            sandbox,
            readable=[*sandbox.readable, *self._readable, task_file],
            env={**sandbox.env, **passed_variables(), "RICEFACTOR_TASK": str(task_file)},
        )
        for host in granted:
            self.progress.note(f"A person allowed the agent to reach {host}.")
        return Call(
            prompt=prompt,
            worktree=space.cwd,
            sandbox=sandbox,
            seconds=context.config.agent_seconds,
            budget_usd=context.budget(),
            say=lambda line: self.progress.quote(role, without_colours(line)),
            show=self.progress.show,
            cancelled=lambda: context.is_stopped() or bool(context.inbox),
            memory=self.memory,
            note=lambda text: self.progress.note(storable(text)),
            registries=registries,
            granted_hosts=granted,
            refused=self._refused,
        )

    def _refused(self, host: str) -> None:
        if host not in self._refused_hosts:
            self._refused_hosts.add(host)
            self.context.emit(Refused(host))

    def _pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until and not self.context.is_stopped():
            time.sleep(0.05)


def _stale(paths: list[str]) -> StaleChangeError:
    return StaleChangeError(f"{paths[0]} was changed in the working tree while the agent worked on it.")
