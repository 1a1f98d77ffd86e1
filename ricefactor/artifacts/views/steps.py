"""What the review page's own buttons post."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from executor.code import ExecutionMode
from ricefactor.approvals import actions as review
from ricefactor.artifacts import actions, amending, running
from ricefactor.dashboard.views import PageRequest, cleaned, for_script, reporting, typed_text


@require_POST
def approve_and_apply(request: PageRequest, pk: str) -> HttpResponse:
    """Approve the digest that the page showed, and go to the log of its apply."""
    artifact = actions.find_artifact(request.user, pk)
    digest, commit = request.POST.get("digest", ""), "commit" in request.POST
    with reporting(request):
        if started := running.approve_and_apply(request.user, artifact, digest, commit=commit):
            return redirect(started)
        messages.warning(request, "Your approval is recorded, but the policy wants more before it can run.")
    return redirect(artifact)


@require_POST
def run(request: PageRequest, pk: str) -> HttpResponse:
    """Apply or dry-run an approved artifact, and go to the log."""
    artifact = actions.find_artifact(request.user, pk)
    mode = ExecutionMode.DRY_RUN if "dry_run" in request.POST else ExecutionMode.APPLY
    with reporting(request):
        return redirect(running.start_run(request.user, artifact, mode, commit="commit" in request.POST))
    return redirect(artifact)


@require_POST
def prepare_again(request: PageRequest, pk: str) -> HttpResponse:
    """Prepare against the repository as it is now."""
    artifact = actions.find_artifact(request.user, pk)
    with reporting(request):
        actions.prepare_again(request.user, artifact)
    return redirect(artifact)


@require_POST
def undo(request: PageRequest, pk: str) -> HttpResponse:
    """Propose the reverse change, and go to it."""
    artifact = actions.find_artifact(request.user, pk)
    with reporting(request, "The reverse change is proposed. It needs approval like any other."):
        return redirect(actions.undo(request.user, artifact))
    return redirect(artifact)


@require_POST
def withdraw(request: PageRequest, pk: str) -> HttpResponse:
    """Take one's own proposal back."""
    artifact = actions.find_artifact(request.user, pk)
    with reporting(request, "Withdrawn."):
        review.withdraw(request.user, artifact)
    return redirect(artifact)


@require_POST
def describe(request: PageRequest, pk: str) -> HttpResponse:
    """Change the title and the description."""
    artifact = actions.find_artifact(request.user, pk)
    with reporting(request, "Saved."):
        actions.describe(
            request.user, artifact, typed_text(request, "title"), typed_text(request, "description")
        )
    return redirect(artifact)


class AmendmentForm(forms.Form):
    """The place of a reviewer's edit."""

    path = forms.CharField(strip=False)
    line = forms.IntegerField(required=False)
    start_line = forms.IntegerField(required=False)
    hunk = forms.IntegerField(required=False)


@require_POST
@for_script
def amend(request: PageRequest, pk: str) -> None:
    """Edit lines of the diff that the page showed, or drop a hunk or a file."""
    artifact = actions.find_artifact(request.user, pk)
    amendment = amending.Amendment(**cleaned(AmendmentForm(request.POST)), text=typed_text(request, "text"))
    amending.amend(request.user, artifact, typed_text(request, "digest"), amendment)
    messages.success(
        request, f"That is revision {artifact.revision.number}. {artifact.author} has been told."
    )
