"""What a person does in a live session: taking over, handing back, and trying a proposal's app."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from ricefactor.artifacts.actions import find_artifact
from ricefactor.dashboard.views import PageRequest, reporting, typed_text
from ricefactor.lib.errors import Refusal
from ricefactor.sessions import actions, trying


@require_POST
def control(request: PageRequest, pk: str) -> HttpResponse:
    """Take over or, with `back`, hand back."""
    session = actions.find_session(request.user, pk)
    with reporting(request):
        actions.change_control(request.user, session, take="back" not in request.POST)
    return redirect(session)


@require_POST
def try_app(request: PageRequest, pk: str) -> HttpResponse:
    """Open the proposal's app or, with `base`, the app without it."""
    artifact = find_artifact(request.user, pk)
    with reporting(request):
        digest = request.POST.get("digest", "")
        return redirect(trying.try_app(request.user, artifact, digest, base="base" in request.POST))
    return redirect(artifact)


@require_POST
def go(request: PageRequest, pk: str) -> HttpResponse:
    """Open a path of the app that is being tried."""
    session = actions.find_session(request.user, pk)
    with reporting(request):
        reply = actions.run_command(
            request.user, session, trying.opening(session, request.POST.get("path", ""))
        )
        if error := reply.get("error"):
            raise Refusal(error["code"], error["message"])
    return redirect(session)


@require_POST
def save_walkthrough(request: PageRequest, pk: str) -> HttpResponse:
    """Keep what was done as a walkthrough."""
    session = actions.find_session(request.user, pk)
    with reporting(request, "Walkthrough saved. It now runs on every proposal."):
        trying.save_walkthrough(request.user, session, request.POST.get("name", ""))
    return redirect(session)


@require_POST
def send_note(request: PageRequest, pk: str) -> HttpResponse:
    """Comment on the proposal, with a screenshot."""
    session = actions.find_session(request.user, pk)
    with reporting(request, "Sent as a comment on the proposal."):
        trying.send_note(request.user, session, typed_text(request, "body"))
    return redirect(session)
