"""The list of sessions, and each one's timeline."""

from django.core.paginator import Paginator
from django.db.models import OuterRef, Q, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from executor.browser import PageOptions, describe, parse_command
from ricefactor.dashboard.paging import paginate
from ricefactor.dashboard.views import PageRequest, parameter, reporting
from ricefactor.lib.db import id_starts_with
from ricefactor.lib.errors import NotFound
from ricefactor.repos.models import Repository
from ricefactor.sessions import actions, plans, timeline
from ricefactor.sessions.conf import BrowserSettings
from ricefactor.sessions.control import why_no_takeover
from ricefactor.sessions.models import Session, Step
from ricefactor.sessions.recording import download_response, recording_response


@require_safe
def session_list(request: PageRequest) -> HttpResponse:
    """Sessions, newest first, each with its latest picture."""
    status, words = parameter(request, "status"), parameter(request, "q")
    rows = actions.list_sessions(request.user, status)
    for word in words.split()[:8]:
        rows = rows.filter(Q(title__icontains=word) | Q(workflow_id=word) | id_starts_with(word))
    pictured = Step.objects.filter(session=OuterRef("pk"), screenshot__isnull=False).order_by("-number")
    rows = rows.annotate(latest_shot=Subquery(pictured.values("screenshot__key")[:1]))
    context = {
        "page": paginate(request, rows, key="created_at", size=30),
        "filtered": bool(status or words),
        "statuses": Session.Status.choices,
        "active": Session.objects.filter(status=Session.Status.ACTIVE).count(),
        "limit": BrowserSettings.load().browser_max_sessions,
    }
    return render(request, "sessions/list.html", context)


@require_safe
def session_page(request: PageRequest, pk: str) -> HttpResponse:
    """What a session asks for while it waits, and its steps afterwards. A live one shows its latest."""
    session = actions.find_session(request.user, pk)
    pages = Paginator(range(1, session.step_count + 1), timeline.PAGE_SIZE)
    page = pages.get_page(parameter(request, "page") or (pages.num_pages if session.is_open else 1))
    failed = (
        session.steps.filter(success=False).order_by("number").only("number").first()
        if session.plan_id and session.error
        else None
    )
    context = {
        "session": session,
        "options": PageOptions.model_validate(session.options),
        "proposal": getattr(session, "request", None),
        "page": page,
        "failed": failed and {"number": failed.number, "page": (failed.number - 1) // timeline.PAGE_SIZE + 1},
        "no_person": why_no_takeover(session),
        "gestures": [describe(parse_command(each)) for each in session.gestures],
        "entries": timeline.entries(session, range(max(1, page.start_index()), page.end_index() + 1)),
        "repositories": Repository.objects.visible_to(request.user),
    }
    return render(request, "sessions/detail.html", context)


@require_safe
def step_dom(request: PageRequest, pk: str, number: int) -> HttpResponse:
    """A step's DOM as plain text, which no browser runs."""
    dom = get_object_or_404(actions.find_session(request.user, pk).steps, number=number).dom
    if dom is None:
        raise NotFound("This step has no DOM, or clean-up has removed it.")
    return HttpResponse(dom, "text/plain; charset=utf-8", headers={"Content-Security-Policy": "sandbox"})


@require_safe
def recording(request: PageRequest, pk: str, kind: str) -> HttpResponse:
    return recording_response(actions.find_session(request.user, pk), kind)


@require_safe
def download(request: PageRequest, pk: str, number: int) -> HttpResponse:
    """A file that a page offered."""
    return download_response(actions.find_session(request.user, pk), number)


@require_POST
def close(request: PageRequest, pk: str) -> HttpResponse:
    session = actions.find_session(request.user, pk)
    with reporting(request, "Session closed."):
        actions.close_session(request.user, session)
    return redirect(session)


@require_POST
def save_as_plan(request: PageRequest, pk: str) -> HttpResponse:
    """Propose the session's steps as a BrowserPlan."""
    session = actions.find_session(request.user, pk)
    with reporting(request):
        title, repo = request.POST.get("title", ""), request.POST.get("repo", "")
        return redirect(plans.save_as_plan(request.user, session, title, repo))
    return redirect(session)
