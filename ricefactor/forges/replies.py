"""Posting our side of a conversation on the pull request: agents' answers, and people's replies."""

import logging
from typing import Any

from django.core.cache import cache
from django.db.models import Q
from django.dispatch import receiver

from executor.forges import Forge, ForgeComment, ForgeError
from ricefactor.accounts.stand_ins import with_logins
from ricefactor.approvals.models import Comment, Policy
from ricefactor.checks.summary import code_span
from ricefactor.forges.models import CommentLink, Request
from ricefactor.forges.posting import post_once
from ricefactor.forges.text import inert
from ricefactor.lib.defusing import defused
from ricefactor.messaging import wakeups
from ricefactor.repos.models import Repository, moved

logger = logging.getLogger(__name__)
#: The most comments that one poll posts, since forges limit how fast an account may write.
_POSTS_PER_POLL = 10
#: Seconds before we try again to post on a request that refused a comment.
_RETRY_SECONDS = 300
#: How many characters of the comment that is answered a reply quotes, where the forge has no thread.
_QUOTED = 120


def post_replies(repository: Repository, policy: Policy, forge: Forge) -> None:
    """Post the comments that are meant for a pull request and are not there yet, oldest first.

    If a request refuses one, because it is locked for example, its comments wait a while. The others' go on.
    """
    unposted = Comment.objects.filter(is_shared=True, forge_link=None).exclude(origin__in=Comment.ON_FORGE)
    unposted = unposted.filter(proposal__repository=repository).select_related("author", "reply_to")
    posted = 0
    for comment in unposted:
        request = _request_for(comment)
        if request is None or cache.get(f"forge-refuses-{request.url}"):
            continue
        try:
            _post(forge, repository, request, comment)
        except ForgeError as error:
            logger.warning("Comment %s could not be posted on %s: %s", comment.pk, request, error)
            cache.set(f"forge-refuses-{request.url}", True, _RETRY_SECONDS)
            if request.state != "open":
                Comment.objects.filter(pk=comment.pk).update(is_shared=False)
        else:
            posted += 1
        if posted == _POSTS_PER_POLL:
            return


def _request_for(comment: Comment) -> Request | None:
    """Return the request that has the comment's thread, or else the proposal's latest."""
    requests = Request.objects.filter(artifact=comment.proposal_id).order_by("pk")
    with_thread = Q(comment_links__comment=comment.reply_to_id)
    return (requests.filter(with_thread).first() if comment.reply_to_id else None) or requests.last()


def _post(forge: Forge, repository: Repository, request: Request, comment: Comment) -> None:
    answered = _answered(forge, request, comment)
    thread = answered.thread if answered else ""
    body = _text(comment, in_thread=bool(thread))
    # The time keeps the key apart from that of another installation, or of a backup that was restored.
    key = f"reply-{comment.pk}-{int(comment.created_at.timestamp())}"
    post = post_once(forge, repository, request.number, key, body, reply_to=answered if thread else None)
    CommentLink.objects.create(request=request, comment=comment, forge_id=post.comment_id, thread=thread)
    wakeups.announce(comment.proposal_id, wakeups.CHANGES)


def _answered(forge: Forge, request: Request, comment: Comment) -> ForgeComment | None:
    """Return the first comment that the forge still has of the thread that `comment` replies to."""
    first = request.comment_links.filter(comment=comment.reply_to_id, is_review=False).first()
    if not (comment.reply_to_id and first):
        return None
    there = forge.comments(request.number)
    return next((c for c in there if c.id == first.forge_id or (c.thread and c.thread == first.thread)), None)


def _text(comment: Comment, *, in_thread: bool) -> str:
    """Say who speaks, since the forge shows every post under the token's account."""
    name = code_span(with_logins(comment.author.username))
    if comment.origin == Comment.Origin.TASK:
        heading = "**The agent** answers"
    elif comment.author.can_review:
        heading = f"{name} wrote in Rice Factor"
    else:
        heading = f"**The agent** {name} wrote"
    if comment.path and not in_thread:
        heading += f", on {code_span(str(comment.original_place))}"
    if (first := comment.reply_to) and not in_thread:
        heading += f", in reply to {code_span(with_logins(first.speaker))}"
        if first.body and not first.is_untrusted:
            heading += f" ({code_span(first.body, _QUOTED)})"
    return f"{defused(heading)}:\n\n{inert(comment.body)}"


@receiver(moved)
def stop_sharing(repository: Repository, **_: Any) -> None:
    """Keep the comments of a repository that has moved from being posted again at its new place."""
    Comment.objects.filter(proposal__repository=repository, is_shared=True).update(is_shared=False)
