"""The command that cleans up screenshots."""

import click

from executor.text import counted
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.screenshots.actions import clean_up
from ricefactor.screenshots.schemas import CleanupIn, CleanupOut


@click.group("screenshots")
def screenshots_command() -> None:
    """Manage stored screenshots."""


@screenshots_command.command("clean")
@click.option("--max-age", type=click.IntRange(0, 1_000_000), metavar="HOURS", help="Remove those older.")
@click.option("--max-count", type=click.IntRange(0, 10**9), metavar="N", help="Keep a session's newest N.")
@click.option("--session", default="", metavar="ID", help="Clean only this session.")
@pass_invocation
def clean_command(call: Invocation, max_age: int | None, max_count: int | None, session: str) -> None:
    """Remove old screenshots now. Baselines, annotated ones and those that back an approval stay."""
    limits = CleanupIn(max_age=None if max_age is None else max_age * 3_600_000, max_count=max_count)
    removed = clean_up(call.actor, limits.policy(), session)
    call.answer(CleanupOut(removed=removed), f"Removed {counted(removed, 'screenshot')}.")
