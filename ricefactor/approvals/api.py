"""API routes for the inbox as a whole, and for policies."""

from typing import Any, Literal

from ninja import Router

from ricefactor.approvals import actions, turns
from ricefactor.approvals.models import ONLY_CALLS_FOR_HELP, Policy, Proposal, Status
from ricefactor.approvals.policy import change_policy, read_settings
from ricefactor.approvals.preview import Preview, preview
from ricefactor.approvals.schemas import PolicySettings
from ricefactor.approvals.turns.listing import AssigneeIn, ListedProposal, listed, page_of_needs
from ricefactor.lib.schemas import Page
from ricefactor.repos.actions import find_repository
from ricefactor.web.api import ApiRequest, Limit, paginate

router = Router(tags=["Inbox"])


@router.get("/proposals", response=Page[ListedProposal])
def list_proposals(
    request: ApiRequest,
    limit: Limit,
    status: Status | None = None,
    repo: str = "",
    needs: Literal["me"] | None = None,
    cursor: str = "",
) -> dict[str, Any]:
    """Artifacts, browser sessions and builds together, newest first.

    With `needs=me`, only what you can act on now: first what an agent waits for, then the longest waiting.
    """
    rows = actions.list_proposals(Proposal, request.auth, status, repo).select_related("assignee")
    if needs:
        page = page_of_needs(turns.needs(request.auth, among=rows), cursor, limit)
    else:
        page = paginate(rows.exclude(ONLY_CALLS_FOR_HELP), lambda row: row, cursor, limit)
    return page | {"items": listed(request.auth, page["items"])}


@router.post("/proposals/{id}/assignee", response=ListedProposal)
def assign(request: ApiRequest, id: str, body: AssigneeIn) -> ListedProposal:
    """Ask one person to see to a proposal. It leaves the inbox of the others, who may still decide it."""
    proposal = actions.find_proposal(request.auth, id)
    turns.assign_by_name(request.auth, proposal, body.assignee or "")
    return listed(request.auth, [proposal])[0]


@router.post("/proposals/{id}/set-aside", response=ListedProposal)
def set_aside(request: ApiRequest, id: str) -> ListedProposal:
    """Take a task that has stopped out of the inbox. It can still be resumed."""
    proposal = actions.find_proposal(request.auth, id)
    turns.set_aside(request.auth, proposal)
    return listed(request.auth, [proposal])[0]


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
