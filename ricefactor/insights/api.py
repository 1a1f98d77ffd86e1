"""API routes for Insights."""

from typing import Any

from ninja import Query, Router

from ricefactor.insights import figures, rows
from ricefactor.insights.schemas import ChangeRow, ChargeRow, Insights, WaitRow
from ricefactor.lib.schemas import Page
from ricefactor.web.api import ApiRequest, Limit, paginate

router = Router(tags=["Insights"])


@router.get("/insights", response=Insights)
def get_insights(request: ApiRequest, query: Query[rows.ScopeQuery]) -> Insights:
    """Figures about the changes, waits and cost of a period."""
    return figures.compute(query.scope(request.auth))


@router.get("/insights/changes", response=Page[ChangeRow])
def list_counted_changes(
    request: ApiRequest, query: Query[rows.ChangeQuery], limit: Limit, cursor: str = ""
) -> dict[str, Any]:
    """The changes that a figure counts, newest first, each with its cost."""
    return paginate(rows.detailed(query.rows(query.scope(request.auth))), rows.change_row, cursor, limit)


@router.get("/insights/waits", response=Page[WaitRow])
def list_waits(
    request: ApiRequest, query: Query[rows.WaitQuery], limit: Limit, cursor: str = ""
) -> dict[str, Any]:
    """The waits that began in the period, newest first."""
    scope = query.scope(request.auth)
    return paginate(
        query.rows(scope),
        lambda wait: rows.wait_row(request.auth, wait, scope.now),
        cursor,
        limit,
        "started_at",
    )


@router.get("/insights/charges", response=Page[ChargeRow])
def list_charges(
    request: ApiRequest, query: Query[rows.ChargeQuery], limit: Limit, cursor: str = ""
) -> dict[str, Any]:
    """The charges that were made in the period, newest first."""
    return paginate(query.rows(query.scope(request.auth)), rows.charge_row, cursor, limit)
