"""API routes for artifacts."""

from typing import Any

from ninja import Router

from executor.code import ExecutionMode
from ricefactor.approvals import actions as review, comments
from ricefactor.approvals.models import Status
from ricefactor.approvals.schemas import CommentOut, DismissIn, ProposalOut, RejectIn
from ricefactor.artifacts import actions, amending, schemas
from ricefactor.artifacts.actions import find_artifact
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.running import start_run
from ricefactor.artifacts.schemas import ArtifactOut, describe_artifact
from ricefactor.lib.schemas import Page
from ricefactor.repos.actions import find_repository
from ricefactor.runs.schemas import RunOut
from ricefactor.web.api import MAX_WAIT, ApiRequest, Limit, Wait, paginate

router = Router(tags=["Artifacts"])


@router.get("/artifacts", response=Page[ProposalOut])
def list_artifacts(
    request: ApiRequest, limit: Limit, status: Status | None = None, repo: str = "", cursor: str = ""
) -> dict[str, Any]:
    """Newest first, without their diffs."""
    return paginate(
        review.list_proposals(Artifact, request.auth, status, repo), ProposalOut.of, cursor, limit
    )


@router.post("/artifacts", response=ArtifactOut)
def submit(request: ApiRequest, body: schemas.ArtifactIn) -> ArtifactOut:
    """Propose a patch or a plan. One that cannot be used comes back `invalid`, with the cause in `error`."""
    repository = find_repository(request.auth, body.repo)
    return describe_artifact(actions.submit(request.auth, repository, body.submission(), body.title or ""))


@router.get("/artifacts/{id}", response=ArtifactOut)
def get_artifact(request: ApiRequest, id: str, wait: Wait) -> ArtifactOut:
    """With `wait`, the reply is held while the artifact is preparing, or its checks are queued or running."""
    return describe_artifact(actions.await_artifact(find_artifact(request.auth, id), min(wait, MAX_WAIT)))


@router.post("/artifacts/{id}/approve", response=ArtifactOut)
def approve(request: ApiRequest, id: str, body: schemas.ApproveIn) -> ArtifactOut:
    """Approve the digest that you reviewed. If the policy wants more, `missing` says what."""
    artifact = find_artifact(request.auth, id)
    review.approve(request.auth, artifact, body.digest)
    return describe_artifact(artifact)


@router.post("/artifacts/{id}/reject", response=ArtifactOut)
def reject(request: ApiRequest, id: str, body: RejectIn) -> ArtifactOut:
    """End it for good."""
    artifact = find_artifact(request.auth, id)
    review.reject(request.auth, artifact, body.reason, body.digest)
    return describe_artifact(artifact)


@router.post("/artifacts/{id}/request-changes", response=ArtifactOut)
def request_changes(request: ApiRequest, id: str, body: schemas.RequestChangesIn) -> ArtifactOut:
    """Send it back to its author for a new revision."""
    artifact = find_artifact(request.auth, id)
    review.request_changes(request.auth, artifact, body.digest, body.reason)
    return describe_artifact(artifact)


@router.post("/artifacts/{id}/comments", response=CommentOut)
def comment(request: ApiRequest, id: str, body: schemas.CommentIn) -> CommentOut:
    """Remark on it, or on one line of its diff."""
    return CommentOut.of(comments.comment(request.auth, find_artifact(request.auth, id), **body.model_dump()))


@router.post("/artifacts/{id}/revisions", response=ArtifactOut)
def revise(request: ApiRequest, id: str, body: schemas.RevisionIn) -> ArtifactOut:
    """Replace what it proposes with a whole new patch or plan. Only a plain rebase keeps its approvals."""
    artifact = find_artifact(request.auth, id)
    actions.revise(request.auth, artifact, body.submission(), body.title or "")
    return describe_artifact(artifact)


@router.post("/artifacts/{id}/amendments", response=ArtifactOut)
def amend(request: ApiRequest, id: str, body: schemas.AmendmentIn) -> ArtifactOut:
    """Edit lines, or drop a hunk or a file, as a revision in your name. Not for agents."""
    artifact = find_artifact(request.auth, id)
    amendment = amending.Amendment(**body.model_dump(exclude={"digest"}))
    amending.amend(request.auth, artifact, body.digest, amendment)
    return describe_artifact(artifact)


@router.post("/artifacts/{id}/comments/{int:comment}/resolve", response=CommentOut)
def resolve(request: ApiRequest, id: str, comment: int, body: schemas.ResolveIn) -> CommentOut:
    """Close a thread, or open it again. For reviewers, and for whoever began it."""
    return CommentOut.of(
        comments.resolve(request.auth, find_artifact(request.auth, id), comment, body.resolved)
    )


@router.post("/artifacts/{id}/prepare", response=ArtifactOut)
def prepare_again(request: ApiRequest, id: str) -> ArtifactOut:
    """Prepare a stale or invalid artifact against the repository as it is now."""
    artifact = find_artifact(request.auth, id)
    actions.prepare_again(request.auth, artifact)
    return describe_artifact(artifact)


@router.post("/artifacts/{id}/undo", response=ArtifactOut)
def undo(request: ApiRequest, id: str) -> ArtifactOut:
    """Propose the reverse of an applied change, as a new artifact."""
    return describe_artifact(actions.undo(request.auth, find_artifact(request.auth, id)))


@router.post("/artifacts/{id}/runs", response=RunOut)
def run(request: ApiRequest, id: str, body: schemas.RunIn) -> RunOut:
    """Dry-run or apply an approved artifact.

    For a remote, an apply joins the merge queue and always commits.
    """
    artifact = find_artifact(request.auth, id)
    return RunOut.of(start_run(request.auth, artifact, ExecutionMode(body.mode), commit=bool(body.commit)))


@router.patch("/artifacts/{id}", response=ArtifactOut)
def describe(request: ApiRequest, id: str, body: schemas.DescriptionIn) -> ArtifactOut:
    """Change its title or description. A change then gets a new digest, and needs a new approval."""
    artifact = find_artifact(request.auth, id)
    actions.describe(request.auth, artifact, body.title, body.description)
    return describe_artifact(artifact)


@router.post("/artifacts/{id}/withdraw", response=ArtifactOut)
def withdraw(request: ApiRequest, id: str) -> ArtifactOut:
    """Take your own proposal back, for good."""
    artifact = find_artifact(request.auth, id)
    review.withdraw(request.auth, artifact)
    return describe_artifact(artifact)


@router.post("/artifacts/{id}/dismiss", response=ArtifactOut)
def dismiss(request: ApiRequest, id: str, body: DismissIn) -> ArtifactOut:
    """Lift a reviewer's request for changes. Admins only; the reason is audited."""
    artifact = find_artifact(request.auth, id)
    review.dismiss(request.auth, artifact, body.reviewer, body.reason)
    return describe_artifact(artifact)
