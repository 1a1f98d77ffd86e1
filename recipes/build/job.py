"""What all the recipes of one build share: the request, the limits and the way to report."""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from executor.agents import SetupError
from executor.agents.base import Agent
from executor.checks.testing import Suite
from executor.checks.workspace import Project
from executor.code.git import common_dir, is_bare
from executor.sandbox import Sandbox, probe
from recipes.build.snapshot import Snapshot
from recipes.config import Config
from recipes.errors import InterruptedBuildError
from recipes.files import remove
from recipes.plan import Verdicts
from recipes.report import Event, Log, OnEvent
from recipes.state import State

CANCELLED = "The build was cancelled."
UNSANDBOXED = "Generated code and the agent ran with no sandbox, so held-out tests were not out of reach."

T = TypeVar("T")


@dataclass(frozen=True)
class Ground:
    """Existing code: how to run it, its checks by name, and the globs of its tests."""

    project: Project
    checks: Mapping[str, Suite]
    test_patterns: Sequence[str]

    @property
    def reports(self) -> list[str]:
        """The files that the checks write."""
        return [path for suite in self.checks.values() for path in (suite.junit, suite.coverage) if path]


@dataclass(frozen=True)
class Request:
    """A build to run. Both callbacks are called in the thread that runs it."""

    id: str
    repo: Path
    home: Path
    find_agent: Callable[[], Agent]  # Called only if there is work for one.
    on_event: OnEvent = lambda event: None
    cancelled: Callable[[], bool] = lambda: False
    verdicts: Verdicts = field(default_factory=Verdicts)
    force: bool = False
    allow_unsandboxed: bool = False
    state: State | None = None  # By default, files under `home`.
    ground: Ground | None = None  # Needed for work on existing code.
    messages: Callable[[], Sequence[str]] = tuple  # What people have said to a task since it was last asked.
    spent_usd: float = 0  # By earlier runs of this build.


class Job:
    """A running build. Any thread may report through it and ask whether to stop."""

    def __init__(self, request: Request, config: Config) -> None:
        self.request = request
        self.config = config
        self.state = request.state or State(request.home, request.repo)
        folder = request.home.resolve() / "worktrees" / f"build-{self.state.key}"
        self.snapshot = Snapshot(folder, request.repo, config)
        self.sandbox = Sandbox(
            hidden=[request.home, request.repo, *_main_checkout(request.repo)],
            allow_unsandboxed=request.allow_unsandboxed,
        )
        self.stop_reason = ""
        self.cost_usd = request.spent_usd
        self.inbox: list[str] = []
        self._agent: Agent | None = None
        self._deadline = time.monotonic() + config.max_build_seconds
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._lock = threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Waits for the repository's turn, and leaves no worktree behind, not even a killed build's."""
        told = threading.Event()

        def waiting() -> None:
            if not told.is_set():
                self.emit(Log("info", "Waiting for another build of this repository to end."))
                told.set()
            self.pump(0)
            self.check_stop()

        with self.state.lock(waiting):
            remove(self.snapshot.folder)
            self.snapshot.folder.mkdir(parents=True)
            try:
                yield
            finally:
                remove(self.snapshot.folder)
        self.pump(0)

    @property
    def agent(self) -> Agent:
        """Raises SetupError if there is none, or no sandbox for it and no consent to do without."""
        if self._agent is None:
            agent, sandbox = self.request.find_agent(), probe()
            if not sandbox.available and not self.request.allow_unsandboxed:
                raise SetupError(
                    f"There is no sandbox for the agent and its code. {sandbox.reason} {sandbox.hint} To run "
                    "both with all your rights instead, pass --allow-unsandboxed or set "
                    "RICEFACTOR_ALLOW_UNSANDBOXED=1."
                )
            self._agent = agent
        return self._agent

    @property
    def agent_label(self) -> str:
        """Empty if no agent was needed."""
        return self._agent.label if self._agent else ""

    @property
    def ground(self) -> Ground:
        """Raises SetupError if the caller gave none."""
        if self.request.ground is None:
            raise SetupError("Work on existing code needs the repository's checks, and none were given.")
        return self.request.ground

    def emit(self, event: Event | None) -> None:
        """Queues an event for the thread that runs the build. None only wakes that thread."""
        self._events.put(event)

    def pump(self, seconds: float) -> None:
        """Waits up to `seconds` for events, hands them all on, and looks for a reason to stop."""
        try:
            for _ in range(1000):
                if (event := self._events.get(timeout=seconds)) is not None:
                    self.request.on_event(event)
                seconds = 0
        except queue.Empty:
            pass
        self.inbox += self.request.messages()
        if self.request.cancelled():
            self.stop(CANCELLED)
        elif time.monotonic() > self._deadline:
            self.stop(f"The build reached its time limit of {self.config.max_build_seconds:g} seconds.")

    def stop(self, reason: str) -> None:
        """Ends all work soon. The first reason stands."""
        self.stop_reason = self.stop_reason or reason

    def is_stopped(self) -> bool:
        """For processes to poll."""
        return bool(self.stop_reason)

    def check_stop(self) -> None:
        """Raises if the build has been stopped."""
        if self.stop_reason:
            raise InterruptedBuildError(self.stop_reason)

    def spend(self, usd: float) -> None:
        """Counts the cost of an agent call."""
        with self._lock:
            self.cost_usd += usd

    def budget(self) -> float:
        """What the next agent call may cost. With nothing left, there is no next call."""
        if self.cost_usd >= self.config.max_cost_usd:
            raise InterruptedBuildError(
                f"The build reached its cost limit of ${self.config.max_cost_usd:.2f}."
            )
        return self.config.max_cost_usd - self.cost_usd


class Crew(Generic[T]):
    """Threads that work for a job, while the calling thread passes on what they report."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._pool = ThreadPoolExecutor(job.config.parallel, thread_name_prefix="recipe")
        self._running: dict[Future[T], str] = {}

    def __enter__(self) -> "Crew[T]":
        return self

    def __exit__(self, *_: object) -> None:
        if self._running:
            self._job.stop("The build was interrupted.")
        self._pool.shutdown(cancel_futures=True)

    def start(self, name: str, work: Callable[[], T]) -> None:
        """Runs `work` as soon as a thread is free."""
        future = self._pool.submit(work)
        self._running[future] = name
        future.add_done_callback(lambda _: self._job.emit(None))

    def finished(self) -> Mapping[str, T]:
        """Waits for at least one piece of work to end. Empty when none is running."""
        while self._running and not any(future.done() for future in self._running):
            self._job.pump(0.2)
        done = [future for future in self._running if future.done()]
        self._job.pump(0)
        return {self._running.pop(future): future.result() for future in done}


def _main_checkout(repo: Path) -> list[Path]:
    """A linked worktree's history, and the main checkout, hold earlier held-out tests too."""
    shared = repo if is_bare(repo) else common_dir(repo)
    outer = shared.parent if shared.name == ".git" else shared
    return [] if outer.resolve() == repo.resolve() else [outer]
