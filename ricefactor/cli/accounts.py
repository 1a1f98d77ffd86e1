"""Commands for people and tokens."""

from pathlib import Path

import click
from django.db import transaction

from ricefactor.accounts import actions, tokens
from ricefactor.accounts.models import Role, Token
from ricefactor.cli.invocation import Invocation, invoking, pass_invocation
from ricefactor.cli.output import json_option, table
from ricefactor.forges import linking
from ricefactor.forges.models import ForgeAccount
from ricefactor.lib.errors import NotFound
from ricefactor.people.schemas import ForgeAccountOut
from ricefactor.repos.actions import set_access
from ricefactor.repos.models import Repository

_repositories = click.option(
    "--repo",
    "paths",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Give access to this repository only; may be repeated. By default, to all.",
)


def _named(call: Invocation, paths: tuple[Path, ...]) -> list[Repository]:
    return [call.repository(path) for path in paths or ([call.repo] if call.repo else [])]


@click.group("user")
def user_command() -> None:
    """Invite people, and link their forge accounts."""


@user_command.command("add")
@click.argument("name")
@click.option("--role", type=click.Choice([Role.REVIEWER.value, Role.ADMIN.value]), required=True)
@click.option("--email", default="", help="Where notifications go.")
@_repositories
@json_option
def add_user(name: str, role: str, email: str, paths: tuple[Path, ...], as_json: bool) -> None:
    """Add a person, and print the link at which they set a password."""
    with invoking(as_json, None) as call, transaction.atomic():
        repositories = _named(call, paths)
        user, link = actions.invite(call.actor, name, role, all_repositories=not repositories, email=email)
        for repository in repositories:
            set_access(call.actor, repository, user, allowed=True)
        text = f"Send {name} this link; it works once, within 7 days:\n{link}"
        call.answer({"name": name, "role": role, "url": link}, text)


@user_command.command("password-link")
@click.argument("name")
@pass_invocation
def password_link(call: Invocation, name: str) -> None:
    """Print a link at which NAME sets a new password. Earlier links stop working."""
    link = actions.create_password_link(call.actor, actions.find_user(name))
    call.answer({"name": name, "url": link}, link)


@user_command.command("forge-accounts")
@pass_invocation
def list_forge_accounts(call: Invocation) -> None:
    """List the forge accounts that were seen, and whose each is."""
    accounts = list(linking.list_accounts(call.actor).order_by("site", "login"))
    items = [ForgeAccountOut.of(account).model_dump() for account in accounts]
    rows = [[account.name, linking.whose(account)] for account in accounts]
    text = table([["ACCOUNT", "BELONGS TO"], *rows]) if rows else "None yet. They appear as they are seen."
    call.answer({"items": items, "next": None}, text)


@user_command.command("link")
@click.argument("login")
@click.argument("name", required=False)
@click.option("--nobody", is_flag=True, help="Say that the account belongs to none of the users here.")
@pass_invocation
def link_forge_account(call: Invocation, login: str, name: str | None, nobody: bool) -> None:
    """Say that the forge account LOGIN belongs to the user NAME, so that they count as one person."""
    if nobody == bool(name):
        raise click.UsageError("Give either NAME or --nobody.")
    account, user = linking.find_account(call.actor, login), actions.find_user(name) if name else None
    _show_link(call, linking.link(call.actor, account, user, is_separate=nobody))


@user_command.command("unlink")
@click.argument("login")
@pass_invocation
def unlink_forge_account(call: Invocation, login: str) -> None:
    """Take back what was said about whose the forge account LOGIN is."""
    _show_link(call, linking.link(call.actor, linking.find_account(call.actor, login), None))


def _show_link(call: Invocation, account: ForgeAccount) -> None:
    call.answer(ForgeAccountOut.of(account).model_dump(), f"{account.name}: {linking.whose(account)}")


@click.command("login-link")
@click.argument("name", required=False)
@pass_invocation
def login_link_command(call: Invocation, name: str | None) -> None:
    """Print a link that signs NAME in once, within an hour; by default the administrator."""
    link = actions.create_sign_in_link(call.actor, actions.find_user(name) if name else call.actor)
    call.answer({"url": link}, link)


@click.group("token")
def token_command() -> None:
    """Create, list and revoke API tokens."""


@token_command.command("create")
@click.argument("name")
@click.option("--role", type=click.Choice(Role.values), required=True)
@_repositories
@json_option
def create_token(name: str, role: str, paths: tuple[Path, ...], as_json: bool) -> None:
    """Print a new token for the user NAME, who is added if need be. It is shown only this once.

    A NAME such as "Claude Code" names the token, and its user is then claude-code.
    """
    with invoking(as_json, None) as call:
        token, secret = tokens.issue_token(call.actor, name, role, _named(call, paths))
        call.answer({**_describe(token), "token": secret}, secret)


@token_command.command("list")
@pass_invocation
def list_tokens(call: Invocation) -> None:
    """List the tokens, without their secrets."""
    items = [_describe(token) for token in tokens.visible_tokens(call.actor)]
    text = (
        table([[key.upper() for key in items[0]], *(list(item.values()) for item in items)]) if items else ""
    )
    call.answer(
        {"items": items, "next": None}, text or "None yet. Try: rice-factor token create NAME --role agent"
    )


@token_command.command("revoke")
@click.argument("id", type=click.IntRange(1, 2**62))
@pass_invocation
def revoke_token(call: Invocation, id: int) -> None:
    """Revoke the token that `token list` shows with this ID."""
    token = tokens.visible_tokens(call.actor).filter(pk=id).first()
    if token is None:
        raise NotFound(f"There is no token {id}.")
    tokens.revoke_token(call.actor, token)
    call.answer(_describe(token), f"Revoked {token}.")


def _describe(token: Token) -> dict[str, object]:
    return {
        "id": token.pk,
        "name": token.name,
        "user": token.user.username,
        "role": token.user.role,
        "prefix": token.prefix,
        "revoked": token.revoked_at is not None,
    }
