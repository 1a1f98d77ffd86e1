"""API routes for builds."""

from typing import Any

from ninja import Router

from ricefactor.approvals import actions as review
from ricefactor.builds import actions, conversation, hosts, tasking
from ricefactor.builds.actions import find_build
from ricefactor.builds.models import Build
from ricefactor.builds.project_file_task import request_project_file
from ricefactor.builds.schemas import (
    AgentChoice,
    BuildApproveIn,
    BuildIn,
    BuildOut,
    BuildRejectIn,
    BuildSummaryOut,
    HostIn,
    MessageIn,
    describe_build,
)
from ricefactor.lib.schemas import Page
from ricefactor.repos.actions import find_repository
from ricefactor.web.api import MAX_WAIT, ApiRequest, Limit, Wait, paginate

router = Router(tags=["Builds"])


@router.get("/builds", response=Page[BuildSummaryOut])
def list_builds(request: ApiRequest, limit: Limit, repo: str = "", cursor: str = "") -> dict[str, Any]:
    """Newest first, without their evidence."""
    rows = review.list_proposals(Build, request.auth, repo=repo).select_related("run")
    return paginate(rows, BuildSummaryOut.of_build, cursor, limit)


@router.post("/builds", response=BuildOut)
def request_build(request: ApiRequest, body: BuildIn) -> BuildOut:
    """A person's build or task starts at once. An agent's is `pending` until a person approves it."""
    repository = find_repository(request.auth, body.repo)
    if body.path is None:
        return describe_build(
            tasking.request_task(request.auth, repository, body.task or "", body.agent or "")
        )
    return describe_build(
        actions.request_build(request.auth, repository, body.path, force=body.force, agent=body.agent or "")
    )


@router.post("/repos/{name}/detection/task", response=BuildOut)
def write_project_file(request: ApiRequest, name: str, body: AgentChoice) -> BuildOut:
    """Have an agent write the project file, after the guesses have failed. Admins only."""
    return describe_build(request_project_file(request.auth, find_repository(request.auth, name), body.agent))


@router.post("/builds/{id}/messages", response=BuildOut)
def tell(request: ApiRequest, id: str, body: MessageIn) -> BuildOut:
    """Answer or steer a task's agent. Not for agents."""
    tasking.tell(request.auth, build := find_build(request.auth, id), body.text)
    return describe_build(build)


@router.get("/builds/{id}/messages", response=conversation.Conversation)
def read_conversation(request: ApiRequest, id: str, skip: int = 0) -> conversation.Conversation:
    """A task's latest entries, oldest first. `skip` leaves out that many of the newest."""
    return conversation.read(find_build(request.auth, id), skip)


@router.post("/builds/{id}/hosts", response=BuildOut)
def allow_host(request: ApiRequest, id: str, body: HostIn) -> BuildOut:
    """Let a task's agent reach a host that it was refused, and have it go on. Not for agents."""
    hosts.allow_host(request.auth, find_build(request.auth, id), body.host)
    return describe_build(find_build(request.auth, id))


@router.get("/builds/{id}", response=BuildOut)
def get_build(request: ApiRequest, id: str, wait: Wait) -> BuildOut:
    """With `wait`, the reply is held while the build is queued or running."""
    return describe_build(actions.await_build(find_build(request.auth, id), min(wait, MAX_WAIT)))


@router.post("/builds/{id}/approve", response=BuildOut)
def approve_build(request: ApiRequest, id: str, body: BuildApproveIn | None = None) -> BuildOut:
    """Start a pending build. Refused if its recipes have changed since it was asked for."""
    build = find_build(request.auth, id)
    review.approve(request.auth, build, body.digest if body and body.digest is not None else build.digest)
    return describe_build(find_build(request.auth, id))


@router.post("/builds/{id}/reject", response=BuildOut)
def reject_build(request: ApiRequest, id: str, body: BuildRejectIn | None = None) -> BuildOut:
    """End a pending build for good; its status becomes `failure`."""
    build = find_build(request.auth, id)
    review.reject(request.auth, build, (body or BuildRejectIn()).reason)
    return describe_build(build)


@router.post("/builds/{id}/cancel", response=BuildOut)
def cancel_build(request: ApiRequest, id: str) -> BuildOut:
    """Stop a queued or running build."""
    build = find_build(request.auth, id)
    actions.cancel_build(request.auth, build)
    return describe_build(build)


@router.post("/builds/{id}/resume", response=BuildOut)
def resume_build(request: ApiRequest, id: str) -> BuildOut:
    """Go on with a build that failed or was stopped."""
    build = find_build(request.auth, id)
    actions.resume_build(request.auth, build)
    return describe_build(build)
