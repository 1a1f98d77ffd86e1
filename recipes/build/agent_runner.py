"""A worktree where agents are asked to do steps, and are held to what each step allows."""

import json
import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from executor.agents.base import Call, Reply
from executor.agents.command import STATE_VARIABLE
from executor.sandbox import Sandbox
from executor.text import storable
from recipes.agents.answers import Answer, read_answer, reason_to_give_up
from recipes.build.job import UNSANDBOXED
from recipes.build.kept_files import KeptFiles
from recipes.build.progress import Progress
from recipes.build.watch import Watcher, require_allowed
from recipes.errors import BreachError, InterruptedBuildError, RefusedError, summary
from recipes.files import Files, read_folders, remove, unified_diff, write_files
from recipes.gates.environment import Environment, runner_paths
from recipes.gates.runner import GateRunner
from recipes.report import Round

_PRIVATE = re.compile("SECRET|TOKEN|PASS|KEY|URL|STORAGE|CREDENTIAL|DSN|OIDC|WEBHOOK")


class AgentRunner:
    """Used in a `with` block, which removes the worktree again."""

    #: Where the agent's session is kept between steps. In a recipe no role may remember another's.
    memory: Path | None = None

    def __init__(self, progress: Progress, name: str) -> None:
        self.progress = progress
        self.job = progress.job
        self.folder = self.job.snapshot.folder / name
        self.worktree = self.folder / "worktree"
        self.task: dict[str, object] = {}
        self._watcher = Watcher(self.worktree)
        self._before: Files = {}

    def __enter__(self) -> Self:
        self.folder.mkdir()
        self.job.snapshot.add_worktree(self.worktree)
        if not self.job.sandbox.isolated:
            self.progress.note(UNSANDBOXED)
        return self

    def __exit__(self, *_: object) -> None:
        remove(self.folder)

    def share(self, documents: Mapping[str, str]) -> str:
        """Put a recipe's files where the agent can read them. Returns that folder."""
        write_files(self.folder / "recipe", documents)
        return str(self.folder / "recipe")

    def set_up_gates(self, packages: Sequence[str]) -> GateRunner:
        """Makes the environment that this worktree's code runs in."""
        job, environment = self.job, Environment.create(self.folder / "environment")
        self.task["python"] = str(environment.python)
        runner = GateRunner(
            self.folder / "gates",
            self.worktree,
            environment,
            job.config,
            job.sandbox,
            job.is_stopped,
            job.check_stop,
        )
        if packages:
            began = time.monotonic()
            try:
                environment.install(packages, job.is_stopped)
            finally:
                job.check_stop()
            runner.seconds += time.monotonic() - began
        return runner

    def ask(
        self, role: str, prompt: str, kind: type[Answer], may_write: Sequence[str] = (), **extra: str
    ) -> Answer:
        """Has the agent do one step. An outage or an unusable answer is tried again, and spends no round."""
        config, failure = self.job.config, ""
        for attempt in range(config.agent_retries + 1):
            if attempt:
                self.progress.say(f"the {role} {failure}; trying again")
            reply = self._call(role, prompt, may_write, extra)
            failure = reply.failure
            if not failure:
                try:
                    return self._answer(role, reply, kind)
                except ValueError as error:
                    failure = f"gave no usable answer: {error}"
            elif "Read-only file system" in failure:
                raise BreachError(
                    f"The {role} tried to write outside the allowed folder, and {failure}. "
                    f"If the agent keeps its own state there, list the path in {STATE_VARIABLE}."
                )
            elif not reply.worth_retrying or attempt == config.agent_retries:
                break
            else:
                self._pause(config.retry_seconds * 2**attempt)
        raise InterruptedBuildError(f"The agent ({role}) {failure}")

    def _answer(self, role: str, reply: Reply, kind: type[Answer]) -> Answer:
        if reason := reason_to_give_up(reply.text):
            raise BreachError(f"The {role.replace('_', ' ')} gave up: {reason}")
        return read_answer(reply.text, kind)

    def _call(self, role: str, prompt: str, may_write: Sequence[str], extra: Mapping[str, str]) -> Reply:
        job, report = self.job, self.progress.report
        job.check_stop()
        call = self._prepare(role, prompt, extra)
        self._look_before(may_write)
        holdout_dir, hidden = extra.get("holdout_dir", ""), call.sandbox.hidden
        kept = KeptFiles(job.agent.kept_folders(hidden), hidden) if holdout_dir else None
        began = time.monotonic()
        reply = job.agent.run(call)
        seconds = time.monotonic() - began
        job.spend(reply.cost_usd)
        report.cost_usd += reply.cost_usd
        report.agent_seconds += seconds
        changed, diff = self._look_after(), ""
        error = reply.failure
        try:
            job.check_stop()
            diff = self._accept(role, changed, may_write)
            if kept and (copies := kept.holding(self._held_out(holdout_dir), prompt)):
                raise BreachError(
                    f"The test generator saved held-out tests where later roles could read them: "
                    f"{summary(copies)}. Remove that, and have the agent keep no record of its steps."
                )
        except (RefusedError, InterruptedBuildError) as refusal:
            error = str(refusal)
            raise
        finally:
            prompt, answer, diff, error = map(storable, (prompt, reply.text, diff, error))
            job.emit(Round(report.name, role, prompt, answer, diff, seconds, reply.cost_usd, error))
        return reply

    def _held_out(self, folder: str) -> Files:
        is_real = (self.worktree / folder).resolve() == self.worktree.resolve() / folder
        return read_folders(self.worktree, [folder]) if is_real else {}

    def _look_before(self, may_write: Sequence[str]) -> None:
        self._watcher.changes()
        self._before = read_folders(self.worktree, may_write)

    def _look_after(self) -> list[str]:
        """The paths that the step changed."""
        return self._watcher.changes()

    def _accept(self, role: str, changed: list[str], may_write: Sequence[str]) -> str:
        """The step's diff. Raises BreachError if its role may not make it."""
        try:
            require_allowed(self.worktree, changed, role, may_write, self.job.config.tests_root)
        except RefusedError as refusal:
            raise BreachError(str(refusal)) from None
        return unified_diff(self._before, read_folders(self.worktree, may_write))

    def _place(self) -> tuple[Sandbox, Path]:
        """The whole worktree is writable, so that a stray write is seen and named rather than lost."""
        shown = [self.job.snapshot.git_dir, self.folder / "environment", *runner_paths()]
        return replace(self.job.sandbox, writable=[self.worktree], readable=shown), self.worktree

    def _prepare(self, role: str, prompt: str, extra: Mapping[str, str]) -> Call:
        job, task_file = self.job, self.folder / "task.json"
        task_file.write_text(json.dumps({"role": role, **self.task, **extra}, indent=2))
        own = {name: value for name, value in os.environ.items() if name.startswith("RICEFACTOR_")}
        env = {name: value for name, value in own.items() if not _PRIVATE.search(name)}
        sandbox, cwd = self._place()
        sandbox = replace(
            sandbox,
            readable=[*sandbox.readable, task_file, self.folder / "recipe"],
            env={**sandbox.env, **env, "RICEFACTOR_TASK": str(task_file)},
        )
        return Call(
            prompt=prompt,
            worktree=cwd,
            sandbox=sandbox,
            seconds=job.config.agent_seconds,
            budget_usd=job.budget(),
            say=lambda line: self.progress.say(f"{role}: {line}"),
            cancelled=lambda: job.is_stopped() or bool(job.inbox),
            memory=self.memory,
            note=lambda text: self.progress.note(storable(text)),
        )

    def _pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until and not self.job.is_stopped():
            time.sleep(0.05)
