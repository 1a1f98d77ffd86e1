"""Shows a BrowserPlan to its reviewer."""

from typing import Any

from django import template

from executor.browser import outline, parse_plan
from ricefactor.artifacts.models import Revision
from ricefactor.sessions import access, trying

register = template.Library()


@register.inclusion_tag("sessions/plan.html")
def browser_plan(revision: Revision) -> dict[str, Any]:
    """A revision's hosts, options and steps, in words."""
    assert revision.envelope is not None
    plan = parse_plan(revision.envelope.to_dict()["payload"])
    return {
        "artifact": revision.artifact,
        "plan": plan,
        "lines": outline(plan.steps),
        "unreachable": plan.unreachable_urls(),
        "login_owner": plan.login and access.plan_login_owner(revision.artifact),
        "missing": revision.notes,
    }


register.filter(trying.can_be_tried)


@register.filter
def pairs(mapping: dict[str, str]) -> list[tuple[str, str]]:
    """A mapping's items. In a template, `mapping.items` would be hidden by a key named "items"."""
    return list(mapping.items())


@register.filter
def percent(share: float) -> str:
    """Format a fraction as a percentage: 0.015 becomes "1.5"."""
    return f"{100 * share:g}"
