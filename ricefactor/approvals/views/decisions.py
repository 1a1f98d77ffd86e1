"""What the decision bar and the comment forms post."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from ricefactor.approvals import actions
from ricefactor.dashboard.views import PageRequest, reporting, typed_text
from ricefactor.lib.errors import Invalid, Refusal
from ricefactor.web.admission import refusal_response


class CommentForm(forms.Form):
    """Where a comment belongs: on the whole proposal, or on one line of the diff that had this digest."""

    digest = forms.CharField(required=False)
    path = forms.CharField(required=False, strip=False)
    side = forms.CharField()
    line = forms.IntegerField(required=False)


def open_proposal(request: PageRequest, pk: str) -> HttpResponse:
    """Go to the proposal's own page, whatever its kind."""
    return redirect(actions.find_proposal(request.user, pk))


@require_POST
def approve(request: PageRequest, pk: str) -> HttpResponse:
    """Approve the digest that the page showed."""
    proposal = actions.find_proposal(request.user, pk)
    with reporting(request, "Your approval is recorded."):
        actions.approve(request.user, proposal, request.POST.get("digest", ""))
    return redirect(proposal)


@require_POST
def reject(request: PageRequest, pk: str) -> HttpResponse:
    """Reject with a reason."""
    proposal = actions.find_proposal(request.user, pk)
    with reporting(request, "Rejected."):
        actions.reject(request.user, proposal, typed_text(request, "reason"), request.POST.get("digest"))
    return redirect(proposal)


@require_POST
def request_changes(request: PageRequest, pk: str) -> HttpResponse:
    """Ask the author for a new revision."""
    proposal = actions.find_proposal(request.user, pk)
    with reporting(request, "Changes requested."):
        digest = request.POST.get("digest", "")
        actions.request_changes(request.user, proposal, digest, typed_text(request, "reason"))
    return redirect(proposal)


@require_POST
def dismiss(request: PageRequest, pk: str) -> HttpResponse:
    """Lift a reviewer's request for changes."""
    proposal = actions.find_proposal(request.user, pk)
    with reporting(request, "Dismissed. The reason is in the audit trail."):
        actions.dismiss(
            request.user, proposal, typed_text(request, "reviewer"), typed_text(request, "reason")
        )
    return redirect(proposal)


@require_POST
def comment(request: PageRequest, pk: str) -> HttpResponse:
    """Add a comment. A script sends it, so the reader keeps their place and, if refused, their text."""
    proposal = actions.find_proposal(request.user, pk)
    form = CommentForm(request.POST)
    try:
        if not form.is_valid():
            raise Invalid("INVALID_REQUEST", form.errors.as_text())
        actions.comment(request.user, proposal, typed_text(request, "body"), **form.cleaned_data)
    except Refusal as refusal:
        return refusal_response(refusal)
    return HttpResponse(status=204)
