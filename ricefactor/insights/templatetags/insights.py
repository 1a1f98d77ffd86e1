"""Tags and filters for the Insights pages: `{% load insights %}`."""

from datetime import datetime
from urllib.parse import urlencode

from django import template
from django.template import Context
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from ricefactor.approvals.turns.models import Party

register = template.Library()


@register.simple_tag(takes_context=True)
def rows_url(context: Context, page: str, **filters: object) -> str:
    """Return the address of one of the app's pages, in the current scope. A filter of None is left out."""
    given = {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in filters.items()
        if value is not None
    }
    return f"{reverse(f'insights:{page}')}?{urlencode(context['scope_parameters'] | given)}"


@register.simple_tag
def bar(full: float, **parts: float) -> SafeString:
    """Draw a horizontal bar of named parts. `full` is the value that fills its width."""
    shapes, x = [], 0.0
    for name, value in parts.items():
        if value and full:
            width = 100 * value / full
            shapes.append((name, f"{x:.2f}", f"{width:.2f}"))
            x += width
    drawn = format_html_join("", '<rect class="fill-{}" x="{}%" width="{}%" height="100%"/>', shapes)
    return format_html('<svg class="meter" aria-hidden="true">{}</svg>', drawn)


@register.filter
def usd(amount: float) -> str:
    """Print an amount in dollars. One below a cent does not round to nothing."""
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


@register.filter
def percent(share: float) -> str:
    """Print a share. Only none is 0%, and only all is 100%."""
    return f"{share * 100 if share in (0, 1) else min(max(share * 100, 1), 99):.0f}%"


@register.filter
def party_label(party: str) -> str:
    """Name who or what a proposal waited for."""
    return str(Party(party).label)
