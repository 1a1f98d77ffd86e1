"""API routes for the inbox as a whole."""

from typing import Any

from ninja import Router

from ricefactor.approvals import actions
from ricefactor.approvals.models import Proposal, Status
from ricefactor.approvals.schemas import ProposalOut
from ricefactor.schemas import Page
from ricefactor.web.api import ApiRequest, Limit, paginate

router = Router(tags=["Inbox"])


@router.get("/proposals", response=Page[ProposalOut])
def list_proposals(
    request: ApiRequest, limit: Limit, status: Status | None = None, repo: str = "", cursor: str = ""
) -> dict[str, Any]:
    """Artifacts, browser sessions and builds together, newest first."""
    return paginate(
        actions.list_proposals(Proposal, request.auth, status, repo), ProposalOut.of, cursor, limit
    )
