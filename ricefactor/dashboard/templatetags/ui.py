"""The design system's tags and filters: `{% load ui %}`."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django import template
from django.apps import apps
from django.forms import BaseForm, BoundField
from django.http import HttpRequest
from django.template import Context, TemplateDoesNotExist
from django.urls import NoReverseMatch, reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join, json_script
from django.utils.safestring import SafeString, mark_safe

from ricefactor.dashboard import icons, paging, statuses, visible
from ricefactor.dashboard.markdown import markdown
from ricefactor.dashboard.views import REFUSED_FORM, is_live_refresh
from ricefactor.lib import hidden

register = template.Library()
register.simple_tag(icons.draw, name="icon")
register.filter("reveal_exactly", visible.reveal)
register.filter("markdown", markdown)


@register.filter
def cut_prefix(text: str, prefix: str) -> str:
    return text.removeprefix(prefix)


@register.simple_tag
def badge(status: str, label: str = "") -> SafeString:
    """A pill in the status's colour, labelled with the status unless a label is given."""
    look = statuses.look_of(status)
    label = label or sentence(status)
    return format_html('<span class="badge tone-{}">{}{}</span>', look.tone, icons.draw(look.icon), label)


@register.simple_tag(takes_context=True)
def retyped(context: Context, action: str) -> dict[str, str]:
    """Return what was typed into the form that posts to `action`, if that post was just refused."""
    return _take_refused(context["request"]).get(action, {})


@register.simple_tag(takes_context=True)
def refused_form(context: Context) -> str:
    """Hand what was typed into a refused form to `refused.js`, which puts it back."""
    refused = _take_refused(context["request"])
    return json_script(refused, "refused-form") if refused else ""


def _take_refused(request: HttpRequest) -> dict[str, dict[str, str]]:
    """Move the refused form from the session to this request, so that only one page shows it."""
    if not is_live_refresh(request) and REFUSED_FORM in getattr(request, "session", ()):
        vars(request)[REFUSED_FORM] = request.session.pop(REFUSED_FORM)
    return dict(vars(request).get(REFUSED_FORM, {}))


@register.simple_tag
def status_icon(status: str) -> SafeString:
    """The status as a coloured icon alone."""
    look = statuses.look_of(status)
    return icons.draw(look.icon, f"tone-{look.tone}")


@register.simple_tag
def when(moment: datetime | None) -> str:
    """A time that the browser keeps relative ("3 min ago") and shows exactly on hover."""
    if not moment:
        return ""
    exact = timezone.localtime(moment).strftime("%Y-%m-%d %H:%M %Z")
    return format_html('<time datetime="{}">{}</time>', moment.isoformat(timespec="seconds"), exact)


@register.simple_tag(takes_context=True)
def slot(context: Context, name: str) -> SafeString:
    """Render `<app>/slots/<name>.html` of every app that has one, so later apps can add to a page."""
    assert context.template is not None
    parts = []
    for app in apps.get_app_configs():
        package, _, folder = app.name.partition(".")
        if package != "ricefactor":
            continue
        try:
            panel = context.template.engine.get_template(f"{folder}/slots/{name}.html")
        except TemplateDoesNotExist:
            continue
        with context.push():
            parts.append(panel.render(context))
    return mark_safe("".join(parts))


@register.inclusion_tag("components/nav_link.html", takes_context=True)
def nav_link(context: Context, url_name: str, label: str, icon: str) -> dict[str, Any]:
    """A sidebar entry, current on every page of its URL namespace."""
    try:
        url = reverse(url_name)
    except NoReverseMatch:
        url = ""
    match = context["request"].resolver_match
    section = match.namespace if match else ""
    if section in ("accounts", "policies"):
        current = bool(url) and context["request"].path.startswith(url)
    else:
        current = section == url_name.partition(":")[0]
    return {"url": url, "label": label, "icon_name": icon, "current": current}


@register.inclusion_tag("components/field.html")
def field(bound: BoundField) -> dict[str, Any]:
    """One form field with its label, help and errors."""
    return {"field": bound}


@register.inclusion_tag("components/fields.html")
def fields(form: BaseForm) -> dict[str, Any]:
    """A form's own errors, then all of its fields."""
    return {"form": form}


@register.inclusion_tag("components/pager.html", takes_context=True)
def pager(context: Context, page: paging.Page[Any]) -> dict[str, Any]:
    """Links to the newer and older pages that keep the current filters."""
    return {"page": page, "query": context["request"].GET}


@register.inclusion_tag("components/select_filter.html", takes_context=True)
def select_filter(
    context: Context, name: str, everything: str, options: Iterable[tuple[str, str]]
) -> dict[str, Any]:
    """A drop-down for the query parameter `name`. It is left out when there is nothing to choose between."""
    chosen = context["request"].GET.get(name, "")
    return {"name": name, "everything": everything, "options": list(options), "chosen": chosen}


@register.inclusion_tag("components/command.html")
def command(*parts: object) -> dict[str, Any]:
    """A line to paste elsewhere, with a copy button."""
    return {"text": "".join(map(str, parts))}


@register.filter
def reveal(text: object) -> SafeString:
    """Text from a user or an agent, escaped, with hidden characters labelled."""
    return visible.reveal(str(text).replace("\r\n", "\n"))


@register.filter
def spell_out(text: object) -> str:
    """Label hidden characters without markup, for attributes and titles."""
    return hidden.spell_out(str(text))


@register.filter
def short(identifier: object) -> str:
    """Shorten an id, digest or commit to eight characters, which commands also accept."""
    return str(identifier)[:8]


@register.filter
def web_address(url: str) -> str:
    """Return an http or https URL as it is, and "" for any other, such as `javascript:`."""
    return url if url.startswith(("https://", "http://")) else ""


@register.filter
def capped(count: int) -> str:
    """Print the result of `capped_count`."""
    return f"{paging.COUNT_CAP}+" if count > paging.COUNT_CAP else str(count)


@register.filter
def sentence(name: str) -> str:
    """Turn an identifier into a label: "dry_run" becomes "Dry run"."""
    return name.replace("_", " ").replace(".", " ").capitalize()


@register.filter
def until(start: datetime | None, end: datetime | None) -> timedelta | None:
    """Return the time between two moments, or None if either is missing."""
    return end - start if start and end else None


@register.filter
def duration(span: timedelta | float | None) -> str:
    """A timedelta or a number of seconds as "340 ms", "4.2 s", "3 min 5 s" or "2 days"."""
    if not isinstance(span, timedelta | float | int):
        return ""
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    days, hours, minutes = minutes // 1440, minutes // 60 % 24, minutes % 60
    parts = [(days, "day" if days == 1 else "days"), (hours, "h"), (minutes, "min"), (rest, "s")]
    largest = next(at for at, (amount, _) in enumerate(parts) if amount)
    return " ".join(f"{amount} {unit}" for amount, unit in parts[largest : largest + 2] if amount)


@register.filter
def outline(value: object) -> SafeString:
    """Any JSON value as nested lists that people can read, with nothing left out."""
    if isinstance(value, dict) and value:
        pairs = ((reveal(key), outline(item)) for key, item in value.items())
        return format_html('<dl class="facts">{}</dl>', format_html_join("", "<dt>{}</dt><dd>{}</dd>", pairs))
    if isinstance(value, list) and value:
        items = format_html_join("", "<li>{}</li>", ((outline(item),) for item in value))
        return format_html('<ul class="bullets">{}</ul>', items)
    if isinstance(value, str):
        return format_html('<span class="prose">{}</span>', reveal(value))
    return format_html("<code>{}</code>", json.dumps(value))


@register.filter
def pretty_json(value: object) -> str:
    """Indented JSON, for a code block."""
    return json.dumps(value, indent=2, ensure_ascii=False, default=str)
