"""Commands for repositories and their test lock."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import click
from pydantic import ValidationError

from executor.code import ExecutorError, describe_problems
from executor.code.git import find_root, is_bare
from executor.forges import APPROVAL_STATUS, PROOF_STATUS
from executor.repositories import Credentials, is_url, refuse_mistyped_address
from executor.text import counted
from ricefactor.approvals.gate import require_approved
from ricefactor.approvals.models import Policy
from ricefactor.approvals.policy import change_policy, read_settings
from ricefactor.approvals.preview import preview
from ricefactor.approvals.schemas import PolicySettings
from ricefactor.artifacts.actions import find_artifact
from ricefactor.checks import detecting
from ricefactor.checks.starting import suggestions_for
from ricefactor.cli.check import suggested_commands
from ricefactor.cli.detecting import command_for, detect_now
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.cli.output import table, visible
from ricefactor.history.removal import remove_repository
from ricefactor.lib.errors import Invalid, Refusal
from ricefactor.repos import actions, remotes, testlock
from ricefactor.repos.models import Repository
from ricefactor.repos.schemas import LockOut, RepositoryOut


@click.group("repo")
def repo_command() -> None:
    """Register, move and remove repositories, and set their policy."""


def _credential_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for credentials. They name files, since other users can read a command line."""
    return click.option("--username", default="", help="The user name that goes with the token.")(
        click.option(
            "--token-file", type=click.File(), help="Holds a token or password; - for standard input."
        )(click.option("--ssh-key", type=click.File(), help="A private key that has no passphrase.")(command))
    )


def _credentials(username: str, token_file: TextIO | None, ssh_key: TextIO | None) -> Credentials | None:
    token, key = (file.read().lstrip("\ufeff").strip() if file else "" for file in (token_file, ssh_key))
    return Credentials(username, token, key) if token_file or ssh_key else None


@repo_command.command("add")
@click.argument("path", metavar="[URL|PATH]", required=False)
@click.option("--name", help="What the API calls it; by default the last part of the URL or path.")
@click.option("--branch", default="", help="Where a remote's proposals go; by default its HEAD.")
@click.option("--detect/--no-detect", default=None, help="Try its tests and wait, or do not try them.")
@click.option(
    "--follow/--no-follow", default=None, help="Check its pull requests and post the results, or not."
)
@_credential_options
@pass_invocation
def add(
    call: Invocation, path: str | None, name: str | None, branch: str,
    detect: bool | None, follow: bool | None, **secrets: Any,
) -> None:  # fmt: skip
    """Register a remote by its URL, or the folder of a git checkout by its PATH.

    Its tests are then tried, which adds no check. Typed at a prompt, the command waits for that. In a script
    it leaves that to a worker. At a prompt it also asks whether to follow a remote's pull requests.
    """
    refuse_mistyped_address(path or "")
    place = path if path and is_url(path) else str(Path(path or call.repo or ".").absolute())
    credentials = _credentials(**secrets)
    if follow:
        actions.require_followable(place)
    if name or branch or credentials or is_url(place) or is_bare(Path(place)):
        repository = actions.register(
            call.actor, name or "", place, branch, credentials or remotes.NO_CREDENTIALS
        )
    else:
        repository = call.repository(Path(place))
        if repository.path and repository.root != (root := find_root(Path(place))):
            raise Refusal(
                "REPOSITORY_EXISTS", f"{root} is already registered as {repository} ({repository.path})."
            )
    text = f"{repository.place} is registered as {repository.name}."
    if repository.git_url:
        push = f"git push origin HEAD:refs/for/{repository.branch}"
        text += f"\nAgents clone {repository.git_url} and propose with: {push}"
    if actions.is_on_a_host(repository.place):
        text += _offer_following(call, repository, follow)
    is_due = detect is None and detecting.is_worth_trying(repository)
    if detect or (is_due and _is_typed() and not call.as_json):
        if not call.as_json:
            click.echo(visible(f"{text}\nTrying its tests. Ctrl-C stops that, and it stays registered."))
        _, text = detect_now(call, repository)
    elif is_due:
        detecting.request_detection(call.actor, repository, unasked=True, leave_to_worker=True)
        text += f"\nA worker will try its tests. To do that here: {command_for(repository, 'detect')}"
    elif suggested := suggested_commands(suggestions_for(repository), repository):
        text += f"\n\nIts files suggest these checks:\n{suggested}"
    call.answer(RepositoryOut.of(repository), text)


def _offer_following(call: Invocation, repository: Repository, follow: bool | None) -> str:
    """Follow the remote's pull requests if that is wanted. Returns the lines to print about it."""
    is_followed = Policy.of(repository).follow_pull_requests
    if follow is None and not is_followed and _is_typed() and not call.as_json:
        follow = click.confirm("Check its pull requests, and post the results on the forge?", default=True)
    if follow is None and not is_followed:
        setting = f"--repo {repository.name} follow_pull_requests=true"
        return f"\nTo check its pull requests and post the results there: rice-factor repo policy {setting}"
    if follow is not None:
        actions.set_following(call.actor, repository, follow=follow)
    if follow is False:
        return ""
    try:
        problems = Policy.of(repository).open_forge().missing_rights()
    except ExecutorError as error:
        problems = [str(error)]
    lines = [
        "Its pull requests are followed while the server runs.",
        f"In the branch's protection, require the statuses {PROOF_STATUS} and {APPROVAL_STATUS}.",
        *(f"Warning: {problem}" for problem in problems),
    ]
    return "".join(f"\n{line}" for line in lines)


def _is_typed() -> bool:
    """Return whether a person typed this command. A shell gives only such a command its own process group."""
    return sys.stdin.isatty() and sys.stdout.isatty() and os.getpgrp() == os.getpid()


@repo_command.command("move")
@click.argument("name")
@click.argument("path", metavar="[URL|PATH]", required=False)
@click.option("--branch", default="", help="A remote's new usual branch.")
@_credential_options
@pass_invocation
def move(call: Invocation, name: str, path: str | None, branch: str, **secrets: Any) -> None:
    """Say where the repository NAME is now, or give a remote new credentials. All its settings stay."""
    repository = actions.find_repository(call.actor, name)
    if repository.is_remote:
        refuse_mistyped_address(path or "")
        url = path if not path or is_url(path) else str(Path(path).absolute())
        remotes.change_remote(
            call.actor, repository, url=url or "", branch=branch, credentials=_credentials(**secrets)
        )
    else:
        actions.move_repository(call.actor, repository, str(Path(path or ".").absolute()))
    call.answer(RepositoryOut.of(repository), f"{repository} is at {repository.place}.")


@repo_command.command("remove")
@click.argument("name")
@pass_invocation
def remove(call: Invocation, name: str) -> None:
    """Stop managing the repository NAME. Its open proposals are rejected, and its history stays."""
    repository = actions.find_repository(call.actor, name)
    remove_repository(call.actor, repository)
    call.answer(RepositoryOut.of(repository), f"Removed {repository}. Nothing in it was changed.")


@repo_command.command("policy")
@click.argument("settings", metavar="[NAME=VALUE]...", nargs=-1)
@click.option("--preview", "is_preview", is_flag=True, help="Save nothing; list what it would have approved.")
@pass_invocation
def policy(call: Invocation, settings: tuple[str, ...], is_preview: bool) -> None:
    """Show the policy, or change it, as in: repo policy approvers=2 binary_files='["*.png"]'"""
    repository, given = call.repository(), {}
    for name, _, value in (setting.partition("=") for setting in settings):
        given[name] = value
        with suppress(ValueError):
            given[name] = value if name == "expires_after" and value != "null" else json.loads(value)
    try:
        wanted = PolicySettings.model_validate(given)
    except ValidationError as error:
        needs_list = any(problem["type"] == "list_type" for problem in error.errors())
        advice = """ Write a list as JSON, as in: binary_files='["*.png"]'""" if needs_list else ""
        raise Invalid("INVALID_REQUEST", describe_problems(error) + advice) from None
    if is_preview:
        found = preview(call.actor, repository, *read_settings(call.actor, wanted))
        rows = [
            (str(each.id)[:8], each.outcome_label, visible(each.title)) for each in found.approved_proposals
        ]
        call.answer(found, f"{found.summary}\n{table(rows)}" if rows else found.summary)
        return
    shown = PolicySettings.of(
        change_policy(call.actor, repository, wanted) if given else Policy.of(repository)
    )
    call.answer(
        shown, table((name, json.dumps(value)) for name, value in shown.model_dump(mode="json").items())
    )


@repo_command.command("list")
@pass_invocation
def list_repositories(call: Invocation) -> None:
    """List the registered repositories."""
    items = [RepositoryOut.of(repository) for repository in Repository.objects.all()]
    text = (
        table((item.name, item.url or item.path) for item in items)
        or "None yet. Try: rice-factor repo add URL"
    )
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
    lock = testlock.lock_tests(
        call.actor, plan.repo if plan else call.repository(), str(plan.id) if plan else None
    )
    call.answer(LockOut.of(lock), f"Locked {counted(len(lock.files), 'test file')}.")


@click.command("unlock")
@click.option("--reason", required=True, help="It goes into the audit log.")
@pass_invocation
def unlock_command(call: Invocation, reason: str) -> None:
    """Allow changes to test files again."""
    testlock.unlock_tests(call.actor, call.repository(), reason)
    call.answer(LockOut(locked=False), "The tests are unlocked.")
