"""The inbox: proposals of every kind in one list."""

from typing import Any
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.text import capfirst

from ricefactor.accounts.models import User
from ricefactor.approvals.models import PROGRESS, SHOWN_AS_APPLIED, Proposal, Status, approved_by
from ricefactor.dashboard.paging import capped_count, paginate
from ricefactor.dashboard.views import PageRequest, parameter
from ricefactor.lib.db import id_starts_with
from ricefactor.repos.views import narrow_to_repository

_TABS = {
    "": ("Waiting", Q(status__in=[Status.PENDING, Status.PREPARING])),
    "attention": ("Needs work", Q(status__in=[Status.CHANGES_REQUESTED, Status.STALE, Status.INVALID])),
    "approved": ("Approved", Q(status=Status.APPROVED)),
    "applied": ("Applied", SHOWN_AS_APPLIED),
    "rejected": ("Rejected", Q(status__in=[Status.REJECTED, Status.WITHDRAWN])),
    # Naming every status lets the database read each one's newest rows from the index, and stop.
    "all": ("All", Q(status__in=Status.values)),
}


def inbox(request: PageRequest) -> HttpResponse:
    """One tab of the proposals that match the filters, with a count for every tab."""
    visible = Proposal.objects.visible_to(request.user)
    matching = _filtered(request, visible)
    tab = parameter(request, "tab")
    tab = tab if tab in _TABS else ""
    rows = matching.filter(_TABS[tab][1]).prefetch_related("author", "repository")
    page = paginate(request, rows, key="created_at")
    summaries = _summaries(request.user, page.rows)
    kinds = [model._meta for model in Proposal.__subclasses__()]
    context = {
        "tab": tab,
        "tabs": [(key, label, capped_count(matching.filter(shown))) for key, (label, shown) in _TABS.items()],
        "page": page,
        "rows": [(proposal, summaries[proposal.pk]) for proposal in page],
        "kinds": [(kind.model_name, capfirst(kind.verbose_name_plural)) for kind in kinds],
        "filtered": matching is not visible,
    }
    return render(request, "approvals/inbox.html", context)


def _summaries(user: User, proposals: list[Proposal]) -> dict[UUID, Any]:
    """Return each proposal's size, branch and progress. A separate query keeps joins out of the paging."""
    diff = {name: F(f"artifact__current__{name}") for name in ("added", "removed")}
    rows = Proposal.objects.filter(pk__in=[proposal.pk for proposal in proposals])
    facts = rows.values("pk", **diff, branch=F("artifact__branch"), progress=PROGRESS, mine=approved_by(user))
    return {row["pk"]: row for row in facts}


def _filtered(request: PageRequest, rows: QuerySet[Proposal]) -> QuerySet[Proposal]:
    rows = narrow_to_repository(request, rows)
    if kind := parameter(request, "kind"):
        rows = rows.filter(kind=kind)
    for word in parameter(request, "q").split():
        named = Q(title__icontains=word) | Q(type__iexact=word) | Q(author__username__iexact=word)
        rows = rows.filter(named | id_starts_with(word))
    return rows
