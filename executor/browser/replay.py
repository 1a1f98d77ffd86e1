"""Runs a BrowserPlan from start to end, in a session of its own."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from executor.browser.config import SessionConfig
from executor.browser.errors import BrowserError, StandardError
from executor.browser.manager import SessionManager
from executor.browser.plan import BrowserPlan
from executor.browser.results import Recordings, StepResult
from executor.browser.session import Hooks


@dataclass(frozen=True)
class PlanResult:
    """The plain steps that ran, in order, and the error that stopped the plan, if one did."""

    steps: list[StepResult]
    error: StandardError | None
    recordings: Recordings

    @property
    def success(self) -> bool:
        """Whether every step succeeded."""
        return self.error is None


def run_plan(
    plan: BrowserPlan,
    config: SessionConfig | None = None,
    *,
    manager: SessionManager | None = None,
    hooks: Hooks | None = None,
    on_step: Callable[[StepResult], None] = lambda step: None,
    keep_going: bool = False,
) -> PlanResult:
    """Run `plan` until a step fails, or with `keep_going` to its end.

    `config` comes from `plan.session_config(...)`, which is where secrets and sockets are supplied.
    Without a `manager`, a browser is started and ended for this call. `on_step` is called in this thread.
    Raises BrowserError only if the session cannot be opened.
    """
    with contextlib.ExitStack() as stack:
        manager = manager or stack.enter_context(SessionManager())
        session_id = manager.create_session(config=config or plan.session_config(), hooks=hooks)
        steps: list[StepResult] = []
        error, recordings = None, Recordings()
        try:
            for command in plan.steps:
                result = manager.run(session_id, command, rate_limited=False)
                steps += result.steps
                for step in result.steps:
                    on_step(step)
                error = error or result.response.error
                if error and not (keep_going and manager.session_exists(session_id)):
                    break
        except BrowserError as refusal:
            error = error or refusal.standard()
        finally:
            with contextlib.suppress(BrowserError):
                recordings = manager.destroy_session(session_id)
        return PlanResult(steps, error, recordings)
