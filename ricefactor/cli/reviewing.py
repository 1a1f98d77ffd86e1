"""Commands for reviewers."""

import re

import click

from ricefactor.approvals import actions as review, comments, turns
from ricefactor.approvals.turns.listing import listed
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.cli.shown import answer_with, digest_option, digest_to_accept, digest_to_answer, find


@click.command("approve")
@click.argument("id")
@digest_option
@pass_invocation
def approve_command(call: Invocation, id: str, digest: str | None) -> None:
    """Approve a proposal. One that has changed since it was proposed or last shown needs `show` first."""
    proposal = find(call, id)
    review.approve(call.actor, proposal, digest_to_accept(proposal, digest))
    answer_with(call, proposal)


@click.command("reject")
@click.argument("id")
@click.option("--reason", required=True, help="Its author reads this.")
@digest_option
@pass_invocation
def reject_command(call: Invocation, id: str, reason: str, digest: str | None) -> None:
    """Reject a proposal."""
    proposal = find(call, id)
    review.reject(call.actor, proposal, reason, digest_to_answer(proposal, digest))
    answer_with(call, proposal)


@click.command("assign")
@click.argument("id")
@click.argument("user", default="")
@pass_invocation
def assign_command(call: Invocation, id: str, user: str) -> None:
    """Ask USER to see to a proposal. Without USER, it goes back to everyone."""
    proposal = find(call, id)
    turns.assign_by_name(call.actor, proposal, user)
    call.answer(listed(call.actor, [proposal])[0], f"Assigned to {user or 'nobody'}.")


@click.command("dismiss")
@click.argument("id")
@click.argument("reviewer")
@click.option("--reason", required=True, help="It goes into the audit log.")
@pass_invocation
def dismiss_command(call: Invocation, id: str, reviewer: str, reason: str) -> None:
    """Cancel REVIEWER's request for changes."""
    proposal = find(call, id)
    review.dismiss(call.actor, proposal, reviewer, reason)
    answer_with(call, proposal)


@click.command("request-changes")
@click.argument("id")
@click.option("--reason", default="", help="Its author reads this. Not needed if your comments say it all.")
@digest_option
@pass_invocation
def request_changes_command(call: Invocation, id: str, reason: str, digest: str | None) -> None:
    """Hold a proposal until its author revises it."""
    proposal = find(call, id)
    review.request_changes(call.actor, proposal, digest_to_answer(proposal, digest), reason)
    answer_with(call, proposal)


@click.command("comment")
@click.argument("id")
@click.argument("text", default="")
@click.option("--path", default="", help="The file that it is about.")
@click.option("--line", metavar="N[-M]", default="", help="With --path: a line, or a range.")
@click.option("--old", is_flag=True, help="The lines are those before the change.")
@click.option("--reply-to", type=int, metavar="N", help="The comment that it answers, as `show` numbers it.")
@click.option("--resolve", type=int, metavar="N", help="Close that comment's thread. TEXT is a last reply.")
@pass_invocation
def comment_command(
    call: Invocation,
    id: str,
    text: str,
    path: str,
    line: str,
    old: bool,
    reply_to: int | None,
    resolve: int | None,
) -> None:
    """Comment on a proposal."""
    proposal, lines = find(call, id), re.fullmatch(r"(?:(\d{1,9})-)?(\d{1,9})|", line)
    if lines is None:
        raise click.BadParameter("give a number, or a range such as 12-15.", param_hint="--line")
    first, last = (int(number) if number else None for number in lines.groups())
    if text or resolve is None:
        comments.comment(
            call.actor,
            proposal,
            text,
            digest=digest_to_answer(proposal),
            path=path,
            start_line=first,
            line=last,
            side="old" if old else "new",
            reply_to=reply_to or resolve,
        )
    if resolve is not None:
        comments.resolve(call.actor, proposal, resolve)
    answer_with(call, proposal)
