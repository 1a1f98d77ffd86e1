"""The data behind the challenger's panel on the review page."""

from typing import Any

from django import template
from django.template import Context

from ricefactor.approvals.models import REVIEWABLE
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.challenges.challenging import Record
from ricefactor.challenges.models import Challenge

register = template.Library()


@register.simple_tag(takes_context=True)
def challenger_panel(context: Context, artifact: Artifact, results: list[Challenge]) -> dict[str, Any] | None:
    """Return what the panel shows, and which buttons this user gets. None if there is no panel."""
    policy, result = context["policy"], results[-1] if results else None
    in_review = artifact.status in REVIEWABLE and artifact.type in CHANGE_TYPES
    if not (result or (policy.challenger and in_review)):
        return None
    record = Record(artifact)
    can_act = in_review and context["request"].user.can_review and not artifact.has_started()
    is_busy = result and result.is_active
    return {
        "result": result,
        "spent": record.spent_usd,
        "can_act": can_act,
        "can_ask": can_act and not is_busy and not record.why_no_call(policy, is_asked=True),
        "can_add": can_act and artifact.type == "Diff" and not artifact.is_followed,
        "paths": artifact.revision.files,
    }
