"""Walk a BrowserPlan through an app that is served in the sandbox."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from executor.browser.commands import Action, Command
from executor.browser.config import PageOptions, ScreenshotConfig, VariableName, Viewport
from executor.browser.errors import BrowserError, Code
from executor.browser.hosts import HostPattern
from executor.browser.manager import SessionManager
from executor.browser.plan import BrowserPlan
from executor.browser.redaction import Redactor
from executor.browser.replay import PlanResult, run_plan
from executor.browser.results import StepResult
from executor.browser.schema import explain
from executor.browser.survey import Survey
from executor.browser.wording import describe
from executor.checks.serve import AppNotServedError, AppStoppedError, serve
from executor.sandbox import Sandbox

DEFAULT_PORT = 8000
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class WalkthroughPlan(BrowserPlan):
    """A BrowserPlan that is run at each viewport and in each colour scheme, ignoring what `mask` matches."""

    viewports: list[Viewport] = Field(default_factory=list, max_length=4)
    color_schemes: list[Literal["light", "dark"]] = Field(default_factory=list, max_length=2)
    mask: list[Annotated[str, Field(min_length=1, max_length=1000)]] = Field(
        default_factory=list, max_length=50
    )
    #: Typed as `${name}`, and hidden in pictures, step titles and logs.
    passwords: dict[VariableName, str] = Field(default_factory=dict, repr=False)

    def variants(self) -> dict[str, "WalkthroughPlan"]:
        """The plan for each viewport and scheme, by a name that is empty if there is only one."""
        pairs = list(product(self.viewports or [self.viewport], self.color_schemes or [self.color_scheme]))
        return {
            f"{size.width}×{size.height}, {scheme}" if len(pairs) > 1 else "": self.replace(  # noqa: RUF001
                viewport=size, color_scheme=scheme
            )
            for size, scheme in pairs
        }


@dataclass(frozen=True)
class Visit:
    """One step of a walkthrough, and all that was seen after it."""

    result: StepResult
    survey: Survey
    #: Set on the last step, if the app no longer listened after it.
    app_stopped: bool = False


def parse_walkthrough(payload: object) -> WalkthroughPlan:
    """Check a walkthrough's plan. Raise BrowserError, naming the field, if it is malformed."""
    try:
        return WalkthroughPlan.model_validate(payload)
    except ValidationError as error:
        raise BrowserError(Code.INVALID_PLAN, explain(error)) from None


@contextmanager
def served(
    sandbox: Sandbox,
    command: Sequence[str],
    plan: PageOptions,
    *,
    cwd: Path,
    log: Callable[[str], None],
    cancelled: Callable[[], bool],
    must_last: bool = False,
) -> Iterator[dict[str, Any]]:
    """Serve the app with `command`, and yield the settings of a session that reaches it.

    The plan's first host, and its loopback ones, lead to the app. The browser reaches nothing else, because
    the pages it shows are unapproved code too. Raises AppNotServedError, as `serve` does.
    """
    patterns = [HostPattern.parse(host) for host in plan.hosts]
    hosts = [str(host) for host in patterns if host is patterns[0] or host.name in LOOPBACK]
    named = patterns[0].port
    port = int(named) if named.isdigit() and int(named) >= 1024 else DEFAULT_PORT
    with serve(
        sandbox, command, cwd=cwd, port=port, log=log, cancelled=cancelled, must_last=must_last
    ) as entrance:
        yield {"hosts": hosts, "sockets": dict.fromkeys(hosts, str(entrance))}


def _report(log: Callable[[str], None], cancelled: Callable[[], bool], step: StepResult) -> None:
    error = step.response.error
    log(f"{describe(step.command)}: {f'failed. {error.message}' if error else 'done'}")
    if cancelled():
        raise AppNotServedError("The walk was cancelled.")


def walk(
    sandbox: Sandbox,
    command: Sequence[str],
    plan: BrowserPlan,
    *,
    cwd: Path,
    log: Callable[[str], None] = lambda line: None,
    cancelled: Callable[[], bool] = lambda: False,
    manager: SessionManager | None = None,
    keep_going: bool = False,
) -> PlanResult:
    """Serve the app as `served` does, run the plan against it, and stop the app.

    Raises AppNotServedError if the app does not start or does not last, or BrowserError with no browser.
    """
    with served(sandbox, command, plan, cwd=cwd, log=log, cancelled=cancelled, must_last=True) as access:
        config, report = plan.session_config(**access), partial(_report, log, cancelled)
        return run_plan(plan, config, manager=manager, on_step=report, keep_going=keep_going)


def visit(
    manager: SessionManager,
    plan: WalkthroughPlan,
    access: dict[str, Any],
    moment: datetime,
    *,
    log: Callable[[str], None],
    cancelled: Callable[[], bool],
) -> list[Visit]:
    """Run every step on a `served` app whose pages take the time to be `moment`, and survey each."""
    pictures = ScreenshotConfig(directory=None, enabled=False)
    session = manager.create_session(
        config=plan.session_config(**access, passwords=plan.passwords, steady_at=moment, screenshots=pictures)
    )
    visits = []
    try:
        for command in _unbatched(plan.steps):
            result = manager.run(session, command, rate_limited=False)
            _report(log, cancelled, result)
            if not manager.session_exists(session):
                visits.append(Visit(result, Survey(unseen=["The browser crashed, so the walk ended here."])))
                break
            visits.append(Visit(result, manager.survey(session, plan.mask)))
    finally:
        with suppress(BrowserError):
            manager.destroy_session(session)
    return visits


def visit_app(
    manager: SessionManager,
    sandbox: Sandbox,
    command: Sequence[str],
    plan: WalkthroughPlan,
    moment: datetime,
    *,
    cwd: Path,
    log: Callable[[str], None],
    cancelled: Callable[[], bool],
) -> list[Visit]:
    """Serve the app, `visit` it, and stop it. Raises AppNotServedError if it does not start."""
    visits: list[Visit] = []
    redactor = Redactor(typed=plan.passwords.values())

    def log_app(line: str) -> None:
        log(redactor.text(line))

    try:
        with served(
            sandbox, command, plan, cwd=cwd, log=log_app, cancelled=cancelled, must_last=True
        ) as access:
            visits = visit(manager, plan, access, moment, log=log, cancelled=cancelled)
    except AppStoppedError:
        if cancelled():
            raise
        visits[-1] = replace(visits[-1], app_stopped=True)
    return visits


def _unbatched(steps: Sequence[Command]) -> Iterator[Command]:
    for step in steps:
        plain = step.action is Action.BATCH and step.parameters.tab is None
        yield from _unbatched(step.children) if plain else [step]
