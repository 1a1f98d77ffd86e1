"""The parts of a page that every kind of proposal shares: `{% load approvals %}`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django import template
from django.template import Context

from ricefactor.approvals import turns
from ricefactor.approvals.comments import has_open_request
from ricefactor.approvals.gate import last_standing, standing
from ricefactor.approvals.models import FINAL, REVIEWABLE, Policy, Proposal, Status
from ricefactor.approvals.standing import Blocks
from ricefactor.repos.models import Repository

register = template.Library()


@register.simple_tag
def policy_for(repository: Repository) -> Policy:
    """The repository's policy, or the defaults."""
    return Policy.of(repository)


@register.inclusion_tag("approvals/decision_bar.html", takes_context=True)
def decision_bar(context: Context, proposal: Proposal) -> dict[str, Any]:
    """Render the proposal's status, what it still lacks, and the buttons that this user may press."""
    user = context["request"].user
    undecided = user.can_review and proposal.status not in FINAL and proposal.can_be_recalled()
    bar: dict[Any, Any] = {**context.flatten(), "proposal": proposal, "can_reject": undecided}
    current = standing(proposal) if proposal.status in REVIEWABLE else None
    if undecided:
        bar["candidates"] = turns.candidates(proposal).values_list("username", flat=True)
    if current is None:
        return bar
    barred = current.bars(user)
    approved_already = any(each.user == user and each not in current.objections for each in current.verdicts)
    return bar | {
        "standing": current,
        # The bar stays in view, so it has room for only one short reason.
        "lists_missing": len(current.missing) > 1 or bool(current.missing and current.uncounted),
        "cautions": [item for item in current.unmet if item.blocks == Blocks.AUTO_APPROVAL],
        "can_request_changes": undecided,
        "dismissible": current.objections if user.is_admin else (),
        "can_approve": undecided and proposal.status != Status.APPROVED and not (barred or approved_already),
        "blocked": any(item.blocks == Blocks.APPROVAL for item in current.unmet),
    }


@register.inclusion_tag("approvals/conversation.html", takes_context=True)
def conversation(context: Context, proposal: Proposal, revisions: Iterable[Any] = ()) -> dict[str, Any]:
    """Render decisions, comments and later revisions in time order, and the form for a new comment."""
    comments = list(proposal.comments.select_related("author", "resolved_by", "forge_link"))
    replies = defaultdict(list)
    for comment in comments:
        replies[comment.reply_to_id].append(comment)
    for comment in comments:
        vars(comment)["thread"] = [comment, *replies[comment.pk]]
    events = [
        *(revision for revision in revisions if revision.number > 1),
        *proposal.decisions.select_related("user"),
        *replies[None],
    ]
    counting = last_standing(proposal).verdicts if proposal.status in REVIEWABLE else None
    return {
        "proposal": proposal,
        "user": context["request"].user,
        "can_amend": context.get("can_amend"),
        "events": sorted(events, key=lambda event: event.created_at),
        "counting": counting,
        "has_open_request": has_open_request(proposal),
    }
