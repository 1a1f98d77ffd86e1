"""Serves the pieces of a long diff to the page that shows it."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from executor.code import Change
from ricefactor.dashboard.diffs.files import Hunk
from ricefactor.dashboard.diffs.layout import lay_out
from ricefactor.dashboard.diffs.markup import render_part
from ricefactor.dashboard.diffs.parse import parse_file


def diff_piece(request: HttpRequest, change: Change) -> HttpResponse:
    """The lines of `?file=`, or only its `?part=`; with `?whole=`, the unchanged lines too."""
    try:
        file = parse_file(change, request.GET["file"])
        if request.GET.get("whole"):
            file.hunks = [Hunk("", file.whole)]
        [(_, parts)] = lay_out([file])
        part = parts[int(request.GET["part"])] if "part" in request.GET else None
    except (LookupError, ValueError):
        raise Http404 from None
    if part:
        return HttpResponse(render_part(part))
    return render(request, "diffs/parts.html", {"file": file, "parts": parts, "parts_url": request.path})
