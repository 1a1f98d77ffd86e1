"""The list of runs, and a run's page."""

from collections.abc import Iterator

from django.db.models import Q
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from ricefactor.dashboard.paging import paginate
from ricefactor.dashboard.templatetags.ui import sentence
from ricefactor.dashboard.views import PageRequest, parameter, reporting
from ricefactor.lib.db import id_starts_with, release_connection
from ricefactor.repos.views import narrow_to_repository
from ricefactor.runs.actions import cancel_run, find_run
from ricefactor.runs.models import NO_FAILURES, Run
from ricefactor.runs.tail import read_lines


def run_list(request: PageRequest) -> HttpResponse:
    """Runs, newest first."""
    visible = Run.objects.visible_to(request.user)
    status = parameter(request, "status")
    runs = narrow_to_repository(request, visible.with_outcome(status) if status else visible)
    for word in parameter(request, "q").split():
        runs = runs.filter(Q(title__icontains=word) | Q(kind__iexact=word) | id_starts_with(word))
    page = paginate(request, runs.prefetch_related("repository", "requested_by"), key="created_at")
    outcomes = [(name, sentence(name)) for name in dict.fromkeys([*Run.Status.values, *NO_FAILURES.values()])]
    context = {"page": page, "statuses": outcomes, "filtered": runs is not visible}
    return render(request, "runs/list.html", context)


def run_page(request: PageRequest, pk: str) -> HttpResponse:
    """One run with its live log."""
    return render(request, "runs/detail.html", {"run": find_run(request.user, pk)})


def download_log(request: PageRequest, pk: str) -> StreamingHttpResponse:
    """The whole log so far, as a text file."""
    run = find_run(request.user, pk)
    headers = {"Content-Disposition": f'attachment; filename="run-{run.pk}.log"'}
    return StreamingHttpResponse(_log_text(run), content_type="text/plain; charset=utf-8", headers=headers)


@require_POST
def cancel(request: PageRequest, pk: str) -> HttpResponse:
    """Ask a run to stop."""
    run = find_run(request.user, pk)
    with reporting(request, "The run was asked to stop."):
        cancel_run(request.user, run)
    return redirect(run)


def _log_text(run: Run) -> Iterator[str]:
    after = 0
    while True:
        lines = read_lines(run.pk, after)
        # Each chunk may be read on another thread, after the request has ended.
        release_connection()
        if not lines:
            return
        after = lines[-1]["seq"]
        yield "".join(f"{line['text']}\n" for line in lines)
