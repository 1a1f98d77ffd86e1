"""Commands for the audit trail."""

import click

from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.history import integrity
from ricefactor.repos.models import Repository


@click.group("audit")
def audit_command() -> None:
    """Verify or rebuild the audit log."""


@audit_command.command()
@pass_invocation
def verify(call: Invocation) -> None:
    """Name the first entry that was edited, removed or cut off.

    Checks this repository's chain (outside one, every repository's) and the installation's.
    """
    here = call.repository_if_any()
    repositories = [here] if here else list(Repository.objects.all())
    _answer(call, [integrity.verify(repository) for repository in (*repositories, None)])


@audit_command.command()
@pass_invocation
def rebuild(call: Invocation) -> None:
    """Restore audit/executions.log and audit/diffs/ from the database."""
    _answer(call, [integrity.rebuild(call.actor, call.repository())])


def _answer(call: Invocation, chains: list[integrity.Verification]) -> None:
    broken = next((chain for chain in chains if not chain.ok), None)
    error = broken and {"code": "AUDIT_BROKEN", "message": broken.message}
    text = "\n".join(f"{chain.repo or '(installation)'}: {chain.message}" for chain in chains)
    call.answer({"ok": not broken, "chains": chains, "error": error}, text, ok=not broken)
