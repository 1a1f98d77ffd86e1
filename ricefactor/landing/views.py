"""The live page of the merge queues."""

from django.http import HttpResponse
from django.shortcuts import render

from ricefactor.artifacts.models import LANDING_QUEUE
from ricefactor.dashboard.views import PageRequest
from ricefactor.repos.models import Repository
from ricefactor.repos.views import narrow_to_repository
from ricefactor.runs.models import Run

_RECENT = 15
_STATES = {
    "checking": ("running", "Checking"),
    "suspect": ("warning", "Looking for a failure"),
    "pushing": ("running", "Pushing"),
    "blocked": ("warning", "Waiting for the remote"),
    "behind": ("running", "Updating its pull request"),
    "pull_request": ("waiting", "Pull request open"),
}


def queue_page(request: PageRequest) -> HttpResponse:
    """What waits to land on each branch, and what has lately left the queues."""
    visible = Run.objects.visible_to(request.user).select_related("repository", "requested_by")
    runs = narrow_to_repository(request, visible)
    active = runs.filter(status__in=Run.ACTIVE)
    waiting = list(active.filter(queue=LANDING_QUEUE).order_by("repository__name", "created_at")[:500])
    drivers = {(run.repository, run.params["branch"]): run for run in active.filter(kind="land")}
    queues: dict[tuple[Repository | None, str], list[tuple[Run, str, str]]] = {}
    for run in waiting:
        state = _STATES.get(run.result.get("state", ""), ("queued", "Waiting"))
        queues.setdefault((run.repository, run.params["branch"]), []).append((run, *state))
    ended = runs.filter(queue=LANDING_QUEUE).exclude(status__in=Run.ACTIVE).order_by("-created_at")[:_RECENT]
    context = {
        "queues": [(*key, drivers.get(key), rows) for key, rows in queues.items()],
        "ended": ended,
        "has_remotes": Repository.objects.visible_to(request.user).exclude(url="").exists(),
    }
    return render(request, "landing/queue.html", context)
