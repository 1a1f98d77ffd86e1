"""The Insights page, and the lists of rows that its figures lead to."""

from datetime import timedelta
from typing import Any, TypeVar

from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from pydantic import ValidationError

from ricefactor.dashboard.paging import paginate
from ricefactor.dashboard.views import PageRequest, is_live_refresh
from ricefactor.insights import figures, plots, rows
from ricefactor.insights.catches import CATCHES
from ricefactor.insights.queries import FIGURES
from ricefactor.insights.scope import Scope
from ricefactor.lib.errors import Invalid

Query = TypeVar("Query", bound=rows.ScopeQuery)

#: The periods that the page offers, in days.
_PERIODS = {7: "7 days", 30: "30 days", 90: "90 days", 365: "A year"}


def page(request: PageRequest) -> HttpResponse:
    """Show every figure for a repository and a period. The figures hold still until it is reloaded."""
    if is_live_refresh(request):
        return render(request, "insights/page.html")
    query, today = _read(request, rows.ScopeQuery), timezone.localdate()
    periods = {(today - timedelta(days=days - 1)).isoformat(): label for days, label in _PERIODS.items()}
    context: dict[str, Any] = {"periods": periods, "since": query.since, "until": query.until}
    try:
        scope = query.scope(request.user)
    except Invalid as refusal:
        return render(request, "insights/page.html", {**context, "refusal": refusal}, status=refusal.status)
    insights = figures.compute(scope)
    context |= {
        **_scope_context(query, scope),
        "insights": insights,
        "since": timezone.localdate(scope.since).isoformat(),
        "until": scope.last_day.isoformat() if scope.until else "",
        "catches": [(name, CATCHES[name], count) for name, count in insights.caught.items()],
        "reviewer_wait": next((each for each in insights.waits if each.party == "reviewer"), None),
        "longest_median": max((each.median_seconds for each in insights.waits), default=0),
        "most_proposed": max(each.proposed for each in (insights.people, *insights.agents)),
        "changes_plot": plots.changes_plot(insights),
        "cost_plot": plots.cost_plot(insights),
    }
    return render(request, "insights/page.html", context)


def change_list(request: PageRequest) -> HttpResponse:
    """List the changes that a figure counts."""
    query = _read(request, rows.ChangeQuery)
    found = query.rows(scope := query.scope(request.user))
    context = {
        "heading": FIGURES[query.figure] if query.test is None else "Changes on which a test was flaky",
        "count": found.count(),
        "page": paginate(request, rows.detailed(found), "created_at"),
    }
    return render(request, "insights/changes.html", context | _scope_context(query, scope))


def wait_list(request: PageRequest) -> HttpResponse:
    """List the waits that a figure adds up."""
    query = _read(request, rows.WaitQuery)
    found = query.rows(scope := query.scope(request.user))
    times = list(found.values_list("proposal", "started_at", "ended_at"))
    shown = paginate(request, found, "started_at")
    context = {
        "count": len({proposal for proposal, _, _ in times}),
        "total": sum(rows.seconds_waited(start, end, scope.now) for _, start, end in times),
        "page": shown,
        "waits": [rows.wait_row(request.user, wait, scope.now) for wait in shown],
    }
    return render(request, "insights/waits.html", context | _scope_context(query, scope))


def charge_list(request: PageRequest) -> HttpResponse:
    """List the charges that a figure adds up."""
    query = _read(request, rows.ChargeQuery)
    found = query.rows(scope := query.scope(request.user))
    context = {
        "count": found.count(),
        "total": found.aggregate(total=Sum("cost_usd"))["total"],
        "page": paginate(request, found, "created_at"),
    }
    return render(request, "insights/charges.html", context | _scope_context(query, scope))


def _read(request: PageRequest, kind: type[Query]) -> Query:
    try:
        return kind.model_validate(request.GET.dict())
    except ValidationError as error:
        fault = error.errors()[0]
        raise Invalid("INVALID_REQUEST", f"{fault['loc'][0]}: {fault['msg']}") from None


def _scope_context(query: rows.ScopeQuery, scope: Scope) -> dict[str, Any]:
    """`scope_parameters` go into each link, so that it leads to the same period on a later day too."""
    since = query.since or timezone.localdate(scope.since).isoformat()
    parameters = {"repo": query.repo, "since": since, "until": query.until}
    kept = {name: value for name, value in parameters.items() if value}
    return {"query": query, "scope": scope, "scope_parameters": kept}
