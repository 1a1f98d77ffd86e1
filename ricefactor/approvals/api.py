"""API routes for the inbox as a whole, and for policies."""

from typing import Any

from ninja import Router

from ricefactor.approvals import actions
from ricefactor.approvals.models import Policy, Proposal, Status
from ricefactor.approvals.policy import change_policy, read_settings
from ricefactor.approvals.preview import Preview, preview
from ricefactor.approvals.schemas import PolicySettings, ProposalOut
from ricefactor.lib.schemas import Page
from ricefactor.repos.actions import find_repository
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


@router.get("/repos/{name}/policy", response=PolicySettings, tags=["Repositories"])
def get_policy(request: ApiRequest, name: str) -> PolicySettings:
    """What the repository demands of a proposal, and how a change lands."""
    return PolicySettings.of(Policy.of(find_repository(request.auth, name)))


@router.patch("/repos/{name}/policy", response=PolicySettings, tags=["Repositories"])
def patch_policy(request: ApiRequest, name: str, body: PolicySettings) -> PolicySettings:
    """Change the settings that are given. Admins only."""
    return PolicySettings.of(change_policy(request.auth, find_repository(request.auth, name), body))


@router.post("/repos/{name}/policy/preview", response=Preview, tags=["Repositories"])
def preview_policy(request: ApiRequest, name: str, body: PolicySettings) -> Preview:
    """Which of the last 100 proposals these settings would have approved. Nothing is saved. Admins only."""
    repository = find_repository(request.auth, name)
    return preview(request.auth, repository, *read_settings(request.auth, body))
