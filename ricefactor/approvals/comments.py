"""Comments on a proposal or its lines, replies, and the files that a reviewer has marked as viewed."""

import re

from django.db import transaction

from executor.secret_scan import mask
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals.models import Comment, Proposal
from ricefactor.approvals.rulebook import kind_of
from ricefactor.audit.actions import record
from ricefactor.lib.errors import Invalid, NotFound
from ricefactor.messaging import wakeups

MAX_REMARK = 20_000
_MOST_VIEWED = 20_000


@transaction.atomic
def comment(
    actor: User,
    proposal: Proposal,
    body: str,
    *,
    digest: str = "",
    path: str = "",
    line: int | None = None,
    side: str = Comment.Side.NEW,
    start_line: int | None = None,
    reply_to: int | None = None,
    origin: Comment.Origin = Comment.Origin.HERE,
    is_notice: bool = False,
) -> Comment:
    """Add a comment on a proposal, or on lines of the diff with `digest` (by default the current one).

    A reply takes its file and lines from the first comment of its thread. While the proposal has an open
    pull request, an agent's comment goes there too, and so does anyone's reply to a thread that is there.
    A notice is our own text about what the actor did, so no kind of proposal refuses it.
    """
    proposal.lock()
    if not is_notice:
        kind_of(proposal).commenting(proposal.specific, actor)
    made = Comment(proposal=proposal, author=actor, body=remark(body, "body"), origin=origin)
    if reply_to is not None:
        made.reply_to = thread = _thread(proposal, reply_to)
        for name in ("digest", "path", "side", "line", "start_line"):
            setattr(made, name, getattr(thread, name))
    else:
        digest = proposal.review_digests().get(digest, digest)
        if path and digest in ("", proposal.digest) and path not in proposal.specific.touched_paths():
            raise Invalid("INVALID_REQUEST", f"path: this proposal does not touch {storable(path, 200)}.")
        if side not in Comment.Side.values or (line is not None and not (path and 0 < line < 2**31)):
            raise Invalid(
                "INVALID_REQUEST", "A line comment needs a path, a line from 1, and side old or new."
            )
        if start_line is not None and not 0 < start_line <= (line or 0):
            raise Invalid(
                "INVALID_REQUEST", "start_line: a range starts at 1 or later, and ends at its line."
            )
        made.digest, made.path = storable(digest, 64) or proposal.digest, storable(path, 4096)
        made.side, made.line, made.start_line = side, line, None if start_line == line else start_line
    if has_open_request(proposal):
        is_from_agent = origin == Comment.Origin.TASK or not actor.can_review
        made.is_shared = made.reply_to.is_shared if made.reply_to else is_from_agent
    made.save()
    record("proposal.commented", actor, f"Comment on {proposal}", subject=proposal, comment=made.pk)
    wakeups.announce(proposal.pk)
    return made


@transaction.atomic
def resolve(actor: User, proposal: Proposal, comment_id: int, resolved: bool = True) -> Comment:
    """Close a thread, or open it again. An agent can close only its own."""
    proposal.lock()
    thread = _thread(proposal, comment_id)
    if actor != thread.author:
        actor.require_reviewer("resolve the comments of others")
    if resolved != bool(thread.resolved_by_id):
        thread.resolved_by = actor if resolved else None
        thread.save(update_fields=["resolved_by"])
        verb = "resolved" if resolved else "reopened"
        summary = f"{verb.capitalize()} a comment on {proposal}"
        record(f"comment.{verb}", actor, summary, subject=proposal, comment=thread.pk)
        wakeups.announce(proposal.pk)
    return thread


def mark_viewed(actor: User, proposal: Proposal, fingerprint: str, viewed: bool) -> None:
    """Mark a file's diff as viewed by this person, or remove the mark."""
    marks = proposal.viewed_files.filter(user=actor)
    if not re.fullmatch("[0-9a-f]{16}", fingerprint) or marks.count() > _MOST_VIEWED:
        raise Invalid("INVALID_REQUEST", "That is not a file of this diff.")
    if viewed:
        proposal.viewed_files.get_or_create(user=actor, fingerprint=fingerprint)
    else:
        marks.filter(fingerprint=fingerprint).delete()


def has_open_request(proposal: Proposal) -> bool:
    """Return whether the proposal has a pull request that is open."""
    return (getattr(proposal.specific, "pull_request", None) or {}).get("state") == "open"


def _thread(proposal: Proposal, comment_id: int) -> Comment:
    if (found := proposal.comments.filter(pk=comment_id).first()) is None:
        raise NotFound(f"“{proposal}” has no comment {comment_id}.")
    return found.reply_to or found


def remark(text: str, field: str) -> str:
    """Return a reason or a comment with its secrets masked. Refuse one that is empty or too long."""
    if not text.strip():
        raise Invalid("INVALID_REQUEST", f"{field}: please write something that the author can act on.")
    if len(text) > MAX_REMARK:
        raise Invalid("LIMIT_EXCEEDED", f"{field}: at most {MAX_REMARK:,} characters are allowed.")
    return storable(mask(text.strip()))
