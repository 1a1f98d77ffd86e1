"""Proposals and runs as tools show them: where they stand, and what to do next."""

from typing import Any

from ricefactor.approvals.models import REVIEWABLE, Proposal, Status
from ricefactor.approvals.policy import standing
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.running import RUN_KINDS
from ricefactor.home import site_url
from ricefactor.mcp.feedback import feedback
from ricefactor.mcp.replies import present
from ricefactor.runs.models import Run
from ricefactor.runs.tail import read_lines

_LOG_TAIL = 30
_WAIT = "Call wait_for_decision with this id and cursor."
_NEXT = {
    Status.PREPARING: f"It is being prepared. {_WAIT}",
    Status.PENDING: f"A person must decide at the url. {_WAIT}",
    Status.CHANGES_REQUESTED: "A reviewer wants changes: read decisions and comments, then propose anew.",
    Status.REJECTED: "It was rejected for good; decisions has the reason. Do not do it another way.",
    Status.STALE: "What it was made for has changed; propose it anew.",
    Status.APPLIED: "It has been carried out; nothing is left to do.",
}
_NEXT_FOR_ARTIFACT = {
    Status.INVALID: "Nobody can review this. Correct what error names, and call revise with this id.",
    Status.CHANGES_REQUESTED: "A reviewer wants changes: read decisions and comments, then call revise.",
    Status.STALE: "A file that it touches has changed. Call revise: with only the id, it is prepared again.",
}
_NEXT_ONCE_APPROVED = {
    **dict.fromkeys(RUN_KINDS, "Call apply with this id."),
    "session": "Call browser_command with this id, and browser_close when you are done.",
    "build": "Call build_status with this id.",
}


def heading(proposal: Proposal) -> dict[str, Any]:
    """What tells a proposal from others."""
    return present(
        id=proposal.pk,
        type=proposal.type,
        title=proposal.title,
        repo=proposal.repository.name if proposal.repository else None,
        status=proposal.status,
    )


def summarize(proposal: Proposal) -> dict[str, Any]:
    """A proposal of any kind with all its feedback, but without the diff, which its author knows."""
    missing = standing(proposal).missing if proposal.status in REVIEWABLE else []
    said = feedback(proposal)
    return present(
        **heading(proposal),
        url=site_url(proposal.get_absolute_url()),
        digest=proposal.digest,
        **(_preparation(proposal) if isinstance(proposal, Artifact) else {}),
        **said,
        missing=[item.message for item in missing],
        next=_next_step(proposal, said),
    )


def summarize_run(run: Run) -> dict[str, Any]:
    """A run's outcome and the end of its log."""
    return present(
        id=run.pk,
        status=run.status,
        error={"code": run.error_code, "message": "\n".join(run.errors)} if run.errors else None,
        result=present(**run.result),
        log_tail=[line["text"] for line in read_lines(run.pk, run.line_count - _LOG_TAIL, _LOG_TAIL)],
        url=site_url(run.get_absolute_url()),
    )


def _preparation(artifact: Artifact) -> dict[str, Any]:
    revision = artifact.revision
    return {
        "revision": revision.number,
        "error": revision.error_code and {"code": revision.error_code, "message": revision.error_message},
        "files": revision.files,
        "lines": revision.files and f"+{revision.added} -{revision.removed}",
        "repairs": revision.repairs,
        "notes": revision.notes,
        "flags": revision.flags,
        "commit": artifact.commit,
    }


def _next_step(proposal: Proposal, said: dict[str, Any]) -> str:
    status = Status(proposal.status)
    if status == Status.APPROVED:
        name = proposal.type if isinstance(proposal, Artifact) else proposal.kind
        return _NEXT_ONCE_APPROVED.get(name, "It is a document, so there is nothing to run.")
    if not isinstance(proposal, Artifact):
        return _NEXT.get(status, "")
    step = {**_NEXT, **_NEXT_FOR_ARTIFACT}[status]
    failed = any(check["status"] == "failed" for check in said.get("checks", ()))
    if status == Status.PENDING and (failed or "comments" in said):
        return f"If a comment or a failed check calls for a change, call revise. Otherwise: {step}"
    return step
