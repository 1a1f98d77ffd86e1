"""Shows a git diff: `{% load diffs %}`, with `diffs/head.html` included in the page's head."""

from typing import Any

from django import template
from django.template import Context

from executor.code import Change
from ricefactor.dashboard.diffs.layout import lay_out
from ricefactor.dashboard.diffs.markup import render_part
from ricefactor.dashboard.diffs.parse import parse_change, parse_diff
from ricefactor.dashboard.views import is_live_refresh

register = template.Library()
register.filter(render_part)


@register.inclusion_tag("diffs/diff.html", takes_context=True)
def diff_view(context: Context, diff: str | Change, parts_url: str = "") -> dict[str, Any]:
    """The whole diff.

    A page's main diff has a `parts_url`: it loads as it is read, and has a file list and two layouts.
    """
    request = context["request"]
    if parts_url and is_live_refresh(request):
        diff = ""
    files = parse_diff(diff) if isinstance(diff, str) else parse_change(diff)
    return {
        "layout": lay_out(files),
        "added": sum(file.added for file in files),
        "removed": sum(file.removed for file in files),
        "parts_url": parts_url,
        **{name: context.get(name) for name in ("viewed", "files_url", "can_amend") if parts_url},
        "images_url": parts_url.replace("/lines/", "/image/"),
        "split": bool(parts_url) and request.COOKIES.get("diff") == "split",
    }
