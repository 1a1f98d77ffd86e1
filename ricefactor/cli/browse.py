"""The command that runs an approved BrowserPlan."""

import click

from executor.code import ExecutionMode
from ricefactor.artifacts.running import start_run
from ricefactor.cli.execute import choose_artifact
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.sessions.hosting import stop_browsers


@click.command("browse")
@click.argument("id", required=False)
@click.option("--dry-run", is_flag=True, help="Check the approval, secrets and browser, but open no page.")
@pass_invocation
def browse_command(call: Invocation, id: str | None, dry_run: bool) -> None:
    """Run an approved BrowserPlan; without ID, the one that is waiting."""
    mode = ExecutionMode.DRY_RUN if dry_run else ExecutionMode.APPLY
    try:
        call.answer_with_run(start_run(call.actor, choose_artifact(call, id, "BrowserPlan"), mode))
    finally:
        stop_browsers()
