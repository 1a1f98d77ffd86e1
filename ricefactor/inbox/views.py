"""The inbox page: its tabs, filters and paging."""

from collections.abc import Callable
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import capfirst

from ricefactor.accounts.models import Role, User
from ricefactor.approvals import turns
from ricefactor.approvals.models import ONLY_CALLS_FOR_HELP, SHOWN_AS_APPLIED, Proposal, Status
from ricefactor.builds.models import Agent
from ricefactor.dashboard.paging import COUNT_CAP, capped_count, paginate
from ricefactor.dashboard.views import PageRequest, is_live_refresh, parameter
from ricefactor.inbox.rows import rows_for
from ricefactor.lib.db import id_starts_with
from ricefactor.repos.actions import find_repository
from ricefactor.repos.models import Repository

#: The session key under which the results of a decision wait for the next page.
RESULTS = "inbox_results"
_PAGE_SIZE = 50
#: The value of `?assignee=` for proposals without one. No user has this name.
_NOBODY = "(nobody)"

#: Each open proposal is in exactly one of these tabs, which keep their own order.
_TURN_TABS: dict[str, tuple[str, Callable[[User], QuerySet[Proposal]]]] = {
    "": ("Needs you", turns.needs),
    "attention": ("Needs work", turns.needs_work),
    "waiting": ("Waiting on others", turns.waits_on_others),
}
#: These list the newest first.
_STATUS_TABS = {
    "approved": ("Approved", Q(status=Status.APPROVED)),
    "applied": ("Applied", SHOWN_AS_APPLIED),
    "rejected": ("Rejected", Q(status__in=[Status.REJECTED, Status.WITHDRAWN])),
    # Naming every status lets the database read each one's newest rows from the index, and stop.
    "all": ("All", Q(status__in=Status.values)),
}


def inbox(request: PageRequest) -> HttpResponse:
    """One tab of the proposals that match the filters, with a count for every tab."""
    user, wanted = request.user, _filter(request)
    visible = Proposal.objects.visible_to(user).exclude(ONLY_CALLS_FOR_HELP).filter(wanted)
    # As a subquery, the filter cannot lead the database to read all of a repository's finished proposals.
    matches = Exists(Proposal.objects.filter(wanted, pk=OuterRef("pk"))) if wanted else wanted
    tabs = {key: (label, select(user).filter(matches)) for key, (label, select) in _TURN_TABS.items()}
    tabs |= {key: (label, visible.filter(shown)) for key, (label, shown) in _STATUS_TABS.items()}
    tab = parameter(request, "tab")
    tab = tab if tab in tabs else ""
    if tab in _TURN_TABS:
        proposals, paging = _numbered_page(request, tabs[tab][1])
    else:
        page = paginate(request, tabs[tab][1], key="created_at", size=_PAGE_SIZE)
        proposals, paging = page.rows, {"page": page}
    kinds = [model._meta for model in Proposal.__subclasses__()]
    context = {
        **paging,
        "tab": tab,
        "tabs": [(key, label, capped_count(listed)) for key, (label, listed) in tabs.items()],
        "rows": rows_for(user, proposals),
        "kinds": [(kind.model_name, capfirst(kind.verbose_name_plural)) for kind in kinds],
        "filtered": bool(wanted),
    }
    if not is_live_refresh(request):
        context |= _filter_options(request, proposals)
        context["results"] = request.session.pop(RESULTS, None)
    return render(request, "inbox/inbox.html", context)


def open_next(request: PageRequest) -> HttpResponse:
    """Go to what needs the user after the proposal `?after=`, or to the inbox if nothing else does."""
    after = parameter(request, "after")
    ids = [str(pk) for pk in turns.needs(request.user).values_list("pk", flat=True)[:COUNT_CAP]]
    if here := next((place for place, pk in enumerate(ids, 1) if after and pk.startswith(after)), 0):
        ids = ids[here:] + ids[: here - 1]
    return redirect("approvals:open", ids[0]) if ids else redirect("inbox")


def _numbered_page(request: PageRequest, rows: QuerySet[Proposal]) -> tuple[list[Proposal], dict[str, Any]]:
    """Return the rows of `?page=` and its neighbours' numbers. A page that has emptied gives the first."""
    text = parameter(request, "page")
    number = max(1, int(text)) if text.isdecimal() and len(text) < 7 else 1
    found = list(rows[(number - 1) * _PAGE_SIZE : number * _PAGE_SIZE + 1])
    if not found and number > 1:
        number, found = 1, list(rows[: _PAGE_SIZE + 1])
    neighbours = {"previous_page": number - 1, "next_page": number + 1 if len(found) > _PAGE_SIZE else 0}
    return found[:_PAGE_SIZE], neighbours


def _filter(request: PageRequest) -> Q:
    """Return the filter that the query string asks for. It is empty if there is none."""
    wanted = Q()
    if name := parameter(request, "repo"):
        wanted &= Q(repository=find_repository(request.user, name))
    if kind := parameter(request, "kind"):
        wanted &= Q(kind=kind)
    if agent := parameter(request, "agent"):
        wanted &= Q(written_by=agent)
    if assignee := parameter(request, "assignee"):
        wanted &= Q(assignee=None) if assignee == _NOBODY else Q(assignee__username=assignee)
    for word in parameter(request, "q").split():
        by = Q(author__username__iexact=word) | Q(written_by__iexact=word)
        wanted &= Q(title__icontains=word) | Q(type__iexact=word) | by | id_starts_with(word)
    return wanted


def _filter_options(request: PageRequest, listed: list[Proposal]) -> dict[str, list[tuple[str, str]]]:
    """Return the agents and people to filter by: those who work in the user's repositories."""
    repositories = list(Repository.objects.visible_to(request.user).values_list("pk", flat=True))
    people = {parameter(request, "assignee")}
    agents = {parameter(request, "agent"), *(proposal.written_by for proposal in listed)}
    if repositories:
        has_access = Q(repositories__in=repositories) | Q(all_repositories=True) | Q(role=Role.ADMIN)
        for user in User.objects.filter(has_access, is_active=True, is_stand_in=False).distinct():
            (people if user.can_review else agents).add(user.username)
        agents.update(Agent.objects.filter(only_challenges=False).values_list("name", flat=True))
    assignees = [(name, f"Assigned to {name}") for name in sorted(people - {"", _NOBODY})]
    return {
        "agents": [(name, name) for name in sorted(agents - {""})],
        "assignees": [*assignees, (_NOBODY, "Not assigned")],
    }
