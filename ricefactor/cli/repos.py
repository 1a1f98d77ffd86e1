"""Commands for repositories and their test lock."""

from pathlib import Path

import click

from ricefactor.approvals.gate import require_approved
from ricefactor.artifacts.actions import find_artifact
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.cli.output import table
from ricefactor.errors import Refusal
from ricefactor.repos import actions
from ricefactor.repos.models import Repository
from ricefactor.repos.schemas import LockOut, RepositoryOut
from ricefactor.text import counted


@click.group("repo")
def repo_command() -> None:
    """Register and list repositories."""


@repo_command.command("add")
@click.argument("path", type=click.Path(path_type=Path), required=False)
@click.option("--name", help="What the API calls it; by default the folder's name.")
@pass_invocation
def add(call: Invocation, path: Path | None, name: str | None) -> None:
    """Register the git repository at PATH."""
    path = (path or call.repo or Path.cwd()).absolute()
    repository = actions.add_repository(call.actor, name, path) if name else call.repository(path)
    call.answer(RepositoryOut.of(repository), f"{repository.path} is registered as {repository.name}.")


@repo_command.command("list")
@pass_invocation
def list_repositories(call: Invocation) -> None:
    """List the registered repositories."""
    items = [RepositoryOut.of(repository) for repository in Repository.objects.all()]
    text = table((item.name, item.path) for item in items) or "None yet. Try: rice-factor repo add PATH"
    call.answer({"items": items, "next": None}, text)


@click.command("lock")
@click.argument("id", required=False)
@pass_invocation
def lock_command(call: Invocation, id: str | None) -> None:
    """Refuse every change to test files from now on. ID names the approved TestPlan behind them."""
    plan = find_artifact(call.actor, id) if id else None
    if plan:
        if plan.type != "TestPlan":
            raise Refusal("ARTIFACT_TYPE", f"“{plan}” is a {plan.type}, not a TestPlan.")
        require_approved(plan)
    lock = actions.lock_tests(
        call.actor, plan.repo if plan else call.repository(), str(plan.id) if plan else None
    )
    call.answer(LockOut.of(lock), f"Locked {counted(len(lock.files), 'test file')}.")


@click.command("unlock")
@click.option("--reason", required=True, help="It goes into the audit log.")
@pass_invocation
def unlock_command(call: Invocation, reason: str) -> None:
    """Allow changes to test files again."""
    actions.unlock_tests(call.actor, call.repository(), reason)
    call.answer(LockOut(locked=False), "The tests are unlocked.")
