"""Serves the pieces of a long diff to the page that shows it."""

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

from executor.code import Change
from ricefactor.dashboard.diffs.files import FileDiff, Hunk
from ricefactor.dashboard.diffs.layout import PART_LINES, Block, Part, lay_out
from ricefactor.dashboard.diffs.markup import render_part
from ricefactor.dashboard.diffs.parse import parse_file


def diff_piece(request: HttpRequest, change: Change) -> HttpResponse:
    """A piece of the file that `?file=` names."""
    try:
        return piece_of(request, parse_file(change, request.GET["file"]))
    except (LookupError, ValueError):
        raise Http404 from None


def piece_of(request: HttpRequest, file: FileDiff) -> HttpResponse:
    """Render a file's lines, or only one `?part=`. With `?whole=`, include the unchanged lines.

    `?from=` and `?to=` select lines of the new side, and `?plain=` returns those as text for the editor.
    """
    try:
        if "from" in request.GET:
            wanted = range(int(request.GET["from"]), int(request.GET["to"]) + 1)
            lines = [line for line in file.whole if (line.new or 0) in wanted and line.new]
            if request.GET.get("plain"):
                return JsonResponse([line.text for line in lines], safe=False)
            return HttpResponse(render_part(Part(file, 0, [Block(lines[:PART_LINES])])))
        if request.GET.get("whole"):
            file.hunks = [Hunk("", file.whole)]
        [(_, parts)] = lay_out([file])
        part = parts[int(request.GET["part"])] if "part" in request.GET else None
    except (LookupError, ValueError):
        raise Http404 from None
    if part:
        return HttpResponse(render_part(part))
    return render(request, "diffs/parts.html", {"file": file, "parts": parts, "parts_url": request.path})
