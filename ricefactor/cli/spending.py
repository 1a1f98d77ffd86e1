"""`rice-factor budget` and `rice-factor key`."""

import os
import sys

import click

from ricefactor.accounts.actions import find_user
from ricefactor.accounts.models import User
from ricefactor.builds import own_keys
from ricefactor.builds.key_schemas import AgentKeyOut, AgentKeysOut
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.cli.output import table
from ricefactor.spending.actions import set_budget
from ricefactor.spending.schemas import BudgetOut, BudgetsOut

_budget_user = click.option("--user", metavar="NAME", help="This person's budget, and not the repository's.")
_key_user = click.option(
    "--user", metavar="NAME", help="Whose key; by default the command line's own account."
)


@click.group("budget")
def budget_command() -> None:
    """Limit what agents may cost in a month, in a repository or for a person."""


@budget_command.command("list")
@pass_invocation
def list_budgets(call: Invocation) -> None:
    """List the budgets, with what has been spent this month."""
    found = BudgetsOut.seen_by(call.actor)
    rows = (
        ("repository" if each.repo else "person", each.repo or each.user or "", _state(each))
        for each in found.items
    )
    call.answer(found, table(rows) or "There is no budget.")


@budget_command.command("set")
@click.argument("dollars", type=float)
@_budget_user
@pass_invocation
def set_amount(call: Invocation, dollars: float, user: str | None) -> None:
    """Set a monthly budget. Past it, new agent work waits."""
    _change_budget(call, user, dollars)


@budget_command.command("remove")
@_budget_user
@pass_invocation
def remove_budget(call: Invocation, user: str | None) -> None:
    """Remove a budget."""
    _change_budget(call, user, None)


def _change_budget(call: Invocation, user: str | None, dollars: float | None) -> None:
    if user is not None and call.repo:
        raise click.UsageError("Give either --user or --repo. A person's budget covers all repositories.")
    holder = call.repository() if user is None else find_user(user)
    result = BudgetOut.of(holder, set_budget(call.actor, holder, dollars))
    call.answer(result, f"{holder}: {_state(result)}.")


def _state(budget: BudgetOut) -> str:
    limit = "no budget" if budget.monthly_usd is None else f"${budget.monthly_usd:,.2f} a month"
    waits = ", so new agent work waits" if budget.used_up else ""
    return f"{limit}, and ${budget.spent_usd:,.2f} spent this month{waits}"


@click.group("key")
def key_command() -> None:
    """Keep a person's own key or sign-in for an agent. Only the tasks that they start use it."""


@key_command.command("list")
@_key_user
@pass_invocation
def list_keys(call: Invocation, user: str | None) -> None:
    """List the agents that take a key, and whose key each would use."""
    _answer_with_keys(call, _person(call, user))


@key_command.command("set")
@click.argument("agent")
@_key_user
@click.option(
    "--key-env", metavar="VARIABLE", help="Holds the key. Otherwise it is read from standard input."
)
@click.option("--sign-in", is_flag=True, help="It is a subscription's token, from `claude setup-token`.")
@pass_invocation
def set_key(call: Invocation, agent: str, user: str | None, key_env: str | None, sign_in: bool) -> None:
    """Save a key for AGENT, encrypted. It is never shown again."""
    person = _person(call, user)
    if key_env is None:
        is_typed = sys.stdin.isatty()
        key = click.prompt("Key", hide_input=True, err=True) if is_typed else sys.stdin.read(2**16)
    elif not (key := os.environ.get(key_env, "")):
        # The value is not repeated, in case it is the key itself.
        raise click.UsageError("--key-env takes the name of a variable that holds the key.")
    own_keys.save_key(call.actor, person, agent, key, is_sign_in=sign_in)
    _answer_with_keys(call, person)


@key_command.command("remove")
@click.argument("agent")
@_key_user
@pass_invocation
def remove_key(call: Invocation, agent: str, user: str | None) -> None:
    """Remove the key for AGENT, and stop the tasks that are using it."""
    own_keys.remove_key(call.actor, person := _person(call, user), agent)
    _answer_with_keys(call, person)


def _person(call: Invocation, name: str | None) -> User:
    return call.actor if name is None else find_user(name)


def _answer_with_keys(call: Invocation, person: User) -> None:
    def used(row: AgentKeyOut) -> str:
        if row.own:
            return f"the own {row.own} of {person}. {row.problem}".strip(". ")
        return "the team's key" if row.team_key else f"no key, until {person} has one"

    rows = AgentKeyOut.all_of(call.actor, person)
    text = table((row.agent, row.model_url, used(row)) for row in rows)
    call.answer(AgentKeysOut(items=rows), text or "No agent takes a key.")
