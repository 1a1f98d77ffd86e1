"""Tells the review page where the lines of an unsent comment are now."""

from dataclasses import asdict

from django import forms
from django.http import HttpResponse, JsonResponse

from ricefactor.approvals.actions import find_proposal
from ricefactor.approvals.lines import Place
from ricefactor.approvals.models import Comment
from ricefactor.dashboard.views import PageRequest


class PlaceForm(forms.Form):
    """Lines of the diff with `digest`, and the digest of the diff that the page shows."""

    digest = forms.CharField(max_length=64)
    shown = forms.CharField(max_length=64, required=False)
    path = forms.CharField(max_length=4096, strip=False)
    side = forms.ChoiceField(choices=Comment.Side.choices)
    line = forms.IntegerField(min_value=1)
    start_line = forms.IntegerField(min_value=1, required=False)


def follow(request: PageRequest, pk: str) -> HttpResponse:
    """Answer with the lines' place in the diff that is shown, and what has become of them."""
    proposal, form = find_proposal(request.user, pk), PlaceForm(request.GET)
    if not form.is_valid():
        return JsonResponse(
            {"error": {"code": "INVALID_REQUEST", "message": form.errors.as_text()}}, status=422
        )
    fields = form.cleaned_data
    written_on, shown = fields.pop("digest"), fields.pop("shown")
    return JsonResponse(asdict(proposal.line_follower.follow(Place(**fields), written_on, shown)))
