"""The buttons of the challenger's panel on the review page."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from ricefactor.artifacts.actions import find_artifact
from ricefactor.challenges import actions
from ricefactor.dashboard.views import PageRequest, reporting, typed_text


@require_POST
def ask(request: PageRequest, pk: str) -> HttpResponse:
    """Ask the challenger about the posted digest."""
    artifact = find_artifact(request.user, pk)
    with reporting(request):
        actions.ask(request.user, artifact, typed_text(request, "digest"))
    return redirect(artifact)


@require_POST
def dismiss(request: PageRequest, pk: str, finding: int) -> HttpResponse:
    """Dismiss a finding."""
    artifact = find_artifact(request.user, pk)
    digest, reason = typed_text(request, "digest"), typed_text(request, "reason")
    with reporting(request, "Dismissed. The reason is in the audit trail."):
        actions.dismiss(request.user, artifact, digest, finding, reason)
    return redirect(artifact)


@require_POST
def add_test(request: PageRequest, pk: str, finding: int) -> HttpResponse:
    """Add a finding's test to the change."""
    artifact = find_artifact(request.user, pk)
    with reporting(request, "The test is in the change, as a new revision."):
        actions.add_test(request.user, artifact, typed_text(request, "digest"), finding)
    return redirect(artifact)
