"""The inbox's count in the sidebar: `{% load inbox %}`."""

from django import template

from ricefactor.accounts.models import User
from ricefactor.approvals import turns
from ricefactor.dashboard.paging import capped_count

register = template.Library()


@register.simple_tag
def needs_count(user: User) -> int:
    """How many proposals need the user now."""
    return capped_count(turns.needs(user))
