"""Walk a BrowserPlan through an app that is served in the sandbox."""

from collections.abc import Callable, Sequence
from pathlib import Path

from executor.browser.hosts import HostPattern
from executor.browser.manager import SessionManager
from executor.browser.plan import BrowserPlan
from executor.browser.replay import PlanResult, run_plan
from executor.browser.results import StepResult
from executor.browser.wording import describe
from executor.checks.serve import AppNotServedError, serve
from executor.sandbox import Sandbox

DEFAULT_PORT = 8000
LOOPBACK = ("localhost", "127.0.0.1", "::1")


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
    """Serve the app with `command`, run the plan against it, and stop the app.

    The plan's first host, and its loopback ones, lead to the app. The browser reaches nothing else, because
    the pages it shows are unapproved code too. Raises AppNotServedError, or BrowserError with no browser.
    """
    patterns = [HostPattern.parse(host) for host in plan.hosts]
    hosts = [str(host) for host in patterns if host is patterns[0] or host.name in LOOPBACK]
    named = patterns[0].port
    port = int(named) if named.isdigit() and int(named) >= 1024 else DEFAULT_PORT

    def report(step: StepResult) -> None:
        error = step.response.error
        log(f"{describe(step.command)}: {f'failed. {error.message}' if error else 'done'}")
        if cancelled():
            raise AppNotServedError("The walk was cancelled.")

    with serve(sandbox, command, cwd=cwd, port=port, log=log, cancelled=cancelled) as entrance:
        config = plan.session_config(hosts=hosts, sockets=dict.fromkeys(hosts, str(entrance)))
        return run_plan(plan, config, manager=manager, on_step=report, keep_going=keep_going)
