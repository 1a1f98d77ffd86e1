"""The list of builds, a build's page, and one round of an agent."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from recipes import Config, RecipeReport
from ricefactor.artifacts.actions import find_artifact
from ricefactor.builds import actions, conversation, hosts, paying, tasking
from ricefactor.builds.drawing import draw_graph, draw_timeline
from ricefactor.builds.forms import BuildForm, TaskForm
from ricefactor.builds.models import Build
from ricefactor.builds.project_file_task import request_project_file
from ricefactor.dashboard.paging import paginate
from ricefactor.dashboard.views import PageRequest, parameter, posted, refusals_on, reporting, typed_text
from ricefactor.lib.db import id_starts_with
from ricefactor.repos.models import Repository
from ricefactor.repos.views import narrow_to_repository


def build_list(request: PageRequest) -> HttpResponse:
    """Builds, newest first, and the form that starts one."""
    form = BuildForm(Repository.objects.visible_to(request.user), posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(actions.request_build(request.user, **_chosen_in(form)))
    visible = Build.objects.visible_to(request.user)
    builds = narrow_to_repository(request, visible)
    for word in parameter(request, "q").split():
        builds = builds.filter(Q(title__icontains=word) | id_starts_with(word))
    rows = builds.defer("documents", "work", "issue_text").prefetch_related(
        "repository", "author", "run", "result"
    )
    page = paginate(request, rows, key="created_at")
    return render(
        request, "builds/list.html", {"page": page, "form": form, "filtered": builds is not visible}
    )


def new_task(request: PageRequest) -> HttpResponse:
    """Ask an agent for something."""
    form = TaskForm(Repository.objects.visible_to(request.user), posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(tasking.request_task(request.user, **_chosen_in(form)))
    return render(request, "builds/new_task.html", {"form": form})


@require_POST
def write_project_file(request: PageRequest, pk: int) -> HttpResponse:
    """Have an agent write the project file of a repository whose tests could not be run."""
    repository = get_object_or_404(Repository.objects.visible_to(request.user), pk=pk)
    with reporting(request):
        return redirect(request_project_file(request.user, repository, typed_text(request, "agent")))
    return redirect("repos:detail", pk)


def _chosen_in(form: BuildForm | TaskForm) -> dict[str, Any]:
    return {**form.cleaned_data, "agent": str(form.cleaned_data["agent"] or "")}


@require_POST
def tell(request: PageRequest, pk: str) -> HttpResponse:
    """Answer or steer a task's agent."""
    build = actions.find_build(request.user, pk)
    with reporting(request, "Your message is sent."):
        tasking.tell(request.user, build, typed_text(request, "text"))
    return redirect(build)


@require_POST
def allow_host(request: PageRequest, pk: str) -> HttpResponse:
    """Let a task's agent reach the posted `host`."""
    build = actions.find_build(request.user, pk)
    with reporting(request, "The host is allowed for this task."):
        hosts.allow_host(request.user, build, typed_text(request, "host"))
    return redirect(build)


def build_page(request: PageRequest, pk: str) -> HttpResponse:
    """The graph, and the timeline and evidence of one recipe in it."""
    build = actions.find_build(request.user, pk)
    actions.refresh_staleness(build)
    reports = build.reports
    report = _chosen(reports, parameter(request, "recipe"))
    rows = [row for each in reports for row in each.matrix]
    usual = Config().model_dump(mode="json")
    context = {
        "build": build,
        "is_anothers_key": paying.key_holder(build) not in (None, request.user),
        "reports": reports,
        "graph": draw_graph(reports),
        "report": report,
        "bars": draw_timeline(report.stages) if report else [],
        "rounds": build.rounds.filter(recipe=report.name).defer("prompt", "answer", "diff") if report else [],
        "unusual": {name: value for name, value in build.limits.items() if value != usual.get(name)},
        "done": sum(each.status in ("built", "skipped") for each in reports),
        "tests": sum(each.visible_tests + each.held_out_tests for each in reports),
        "requirements": sum(max(each.requirements, len(each.matrix)) for each in reports),
        "proven": sum(row.satisfied for row in rows),
    }
    if build.task:
        skip = parameter(request, "skip")
        context["talk"] = conversation.read(build, int(skip) if skip.isdecimal() and len(skip) < 9 else 0)
    return render(request, "builds/detail.html", context)


def round_page(request: PageRequest, pk: str, number: int) -> HttpResponse:
    """What an agent was asked, what it answered and what it changed."""
    build = actions.find_build(request.user, pk)
    shown = get_object_or_404(build.rounds, pk=number)
    siblings = build.rounds.filter(recipe=shown.recipe).defer("prompt", "answer", "diff")
    return render(request, "builds/round.html", {"build": build, "round": shown, "rounds": siblings})


@require_POST
def cancel(request: PageRequest, pk: str) -> HttpResponse:
    """Ask a build to stop."""
    build = actions.find_build(request.user, pk)
    with reporting(request, f"The {build.type.lower()} was asked to stop."):
        actions.cancel_build(request.user, build)
    return redirect(build)


@require_POST
def resume(request: PageRequest, pk: str) -> HttpResponse:
    """Go on with a build."""
    build = actions.find_build(request.user, pk)
    with reporting(request, f"The {build.type.lower()} goes on from where it stopped."):
        actions.resume_build(request.user, build)
    return redirect(build)


@require_POST
def implement(request: PageRequest, pk: str) -> HttpResponse:
    """Have an agent carry out an approved ImplementationPlan."""
    plan = find_artifact(request.user, pk)
    with reporting(request):
        return redirect(actions.request_implementation(request.user, plan))
    return redirect(plan)


def _chosen(reports: Sequence[RecipeReport], name: str) -> RecipeReport | None:
    """The named recipe, or else the one that most wants attention."""
    urgency = {"running": 0, "failed": 1, "built": 2}
    return min(reports, key=lambda each: (each.name != name, urgency.get(each.status, 3)), default=None)
