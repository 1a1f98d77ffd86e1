"""The views that the decision bar and the comment forms post to."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from executor.text import storable
from ricefactor.approvals import actions, comments, turns
from ricefactor.dashboard.views import PageRequest, cleaned, for_script, reporting, typed_text
from ricefactor.lib.errors import Invalid


class CommentForm(forms.Form):
    """Where a comment belongs: on the whole proposal, or on one line of the diff that had this digest."""

    digest = forms.CharField(required=False)
    path = forms.CharField(required=False, strip=False)
    side = forms.CharField()
    line = forms.IntegerField(required=False)
    start_line = forms.IntegerField(required=False)
    reply_to = forms.IntegerField(required=False)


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
    proposal = actions.find_proposal(request.user, pk)
    with reporting(request, "Rejected."):
        actions.reject(request.user, proposal, typed_text(request, "reason"), request.POST.get("digest"))
    return redirect(proposal)


@require_POST
def request_changes(request: PageRequest, pk: str) -> HttpResponse:
    proposal = actions.find_proposal(request.user, pk)
    with reporting(request, "Changes requested."):
        digest = request.POST.get("digest", "")
        actions.request_changes(request.user, proposal, digest, typed_text(request, "reason"))
    return redirect(proposal)


@require_POST
def dismiss(request: PageRequest, pk: str) -> HttpResponse:
    proposal = actions.find_proposal(request.user, pk)
    with reporting(request, "Dismissed. The reason is in the audit trail."):
        actions.dismiss(
            request.user, proposal, typed_text(request, "reviewer"), typed_text(request, "reason")
        )
    return redirect(proposal)


@require_POST
def assign(request: PageRequest, pk: str) -> HttpResponse:
    """Assign the proposal to the posted `assignee`, or to nobody if that is empty."""
    proposal, name = actions.find_proposal(request.user, pk), storable(typed_text(request, "assignee"), 150)
    with reporting(request, f"Assigned to {name}." if name else "It is no longer assigned."):
        request.user.require_reviewer("assign a proposal")
        assignee = turns.candidates(proposal).filter(username=name).first()
        if name and assignee is None:
            raise Invalid("INVALID_ASSIGNEE", f"Cannot assign “{proposal}” to {name}, who may not decide it.")
        turns.assign(request.user, proposal, assignee)
    return redirect(proposal)


@require_POST
@for_script
def comment(request: PageRequest, pk: str) -> None:
    proposal = actions.find_proposal(request.user, pk)
    comments.comment(
        request.user, proposal, typed_text(request, "body"), **cleaned(CommentForm(request.POST))
    )


@require_POST
@for_script
def resolve(request: PageRequest, pk: str, comment: int) -> None:
    """Close a thread, or with `reopen` open it again."""
    comments.resolve(
        request.user, actions.find_proposal(request.user, pk), comment, "reopen" not in request.POST
    )


@require_POST
@for_script
def mark_viewed(request: PageRequest, pk: str) -> None:
    """Mark a file as viewed, or remove the mark."""
    proposal = actions.find_proposal(request.user, pk)
    comments.mark_viewed(request.user, proposal, typed_text(request, "file"), "viewed" in request.POST)
