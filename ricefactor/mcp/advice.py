"""The `next` field of a reply, which tells the agent what to do in the proposal's current status."""

from typing import Any

from ricefactor.approvals.models import REVIEWABLE, Proposal, Status
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.running import EXECUTORS
from ricefactor.builds.models import Build
from ricefactor.sessions.models import Session, SessionRequest

_WAIT = "Call wait_for_decision with this id and cursor."
_ANY: dict[str, str] = {
    Status.PREPARING: f"It is being prepared. {_WAIT}",
    Status.PENDING: f"A person must decide at the url. {_WAIT}",
    Status.CHANGES_REQUESTED: "A reviewer wants changes: read decisions and comments, then ask anew.",
    Status.REJECTED: "It was rejected for good; decisions has the reason. Do not do it another way.",
    Status.WITHDRAWN: "It was withdrawn; nothing is left to do.",
    Status.STALE: "What it was made for has changed; ask anew.",
}
_ARTIFACT: dict[str, str] = {
    **_ANY,
    Status.INVALID: "Nobody can review this. Correct what error names, and call revise with this id.",
    Status.CHANGES_REQUESTED: "A reviewer wants changes: read decisions and comments, then call revise.",
    Status.STALE: "A file that it touches has changed. Call revise: with only the id, it is prepared again.",
    Status.APPROVED: "Call apply with this id.",
    Status.APPLIED: "It has been carried out; nothing is left to do.",
}
_PUSH = "push to the pull request's branch, since revise cannot change it"
#: A followed pull request gets its revisions from the forge.
_FOLLOWED: dict[str, str] = {
    Status.PENDING: f"If a comment, check, finding or CI job calls for a change, {_PUSH}. Otherwise: {_WAIT}",
    Status.CHANGES_REQUESTED: f"A reviewer wants changes: read decisions and comments, then {_PUSH}.",
    Status.INVALID: f"Nobody can review this. Correct what error names, and {_PUSH}.",
    Status.STALE: f"It no longer fits its target; see error. Merge or rebase, and {_PUSH}.",
}
_SESSION: dict[str, str] = {
    Session.Status.PENDING: "A person must decide at the url. Call wait_for_decision with this id.",
    Session.Status.ACTIVE: "Call browser_command with this id, and browser_close when you are done.",
}


def next_step(proposal: Proposal, status: Status, feedback: dict[str, Any]) -> str:
    """Return what the agent should do, given the status and the feedback that it is shown."""
    if isinstance(proposal, Artifact):
        return _for_artifact(proposal, status, feedback)
    if isinstance(proposal, Build) and proposal.status == Status.APPLIED:
        return _for_started_build(proposal)
    if isinstance(proposal, SessionRequest) and proposal.status == Status.APPLIED:
        return next_step_in_session(proposal.session)
    return _ANY.get(status, "")


def next_step_in_session(session: Session) -> str:
    return _SESSION.get(session.status, "It has ended.")


def _for_artifact(artifact: Artifact, status: Status, feedback: dict[str, Any]) -> str:
    if artifact.is_followed and status in _FOLLOWED:
        return _FOLLOWED[status]
    if artifact.status == Status.APPROVED and artifact.type not in EXECUTORS:
        return "It is a document, so there is nothing to run."
    if artifact.status == Status.STALE and artifact.stale_code == "CONFLICT":
        return "It conflicts with its branch; error has the lines. Read the files again, then call revise."
    if artifact.unapproved_merge and not artifact.rewound_at:
        return "Someone merged its pull request without approval. There is nothing more to do."
    if artifact.rewound_at:
        return "Someone removed it from its branch after it landed. Ask a person before you propose it again."
    step = _after_feedback(status, feedback)
    if (edit := artifact.revision).amendment and artifact.status in REVIEWABLE:
        return f"{edit.author} {edit.amendment}. If you revise, start from the diff in read_text. {step}"
    return step


def _after_feedback(status: Status, feedback: dict[str, Any]) -> str:
    step = _ARTIFACT[status]
    failed = any(check.get("outcome", check["status"]) == "failed" for check in feedback.get("checks", ()))
    if status == Status.PENDING and any(job["state"] == "failure" for job in feedback.get("ci", ())):
        return f"A job in ci failed. If your change caused that, call revise. Otherwise: {_WAIT}"
    if status == Status.PENDING and feedback.get("findings"):
        return f"The tests in findings fail. Fix the cause and call revise, or comment why not. Then: {_WAIT}"
    if status == Status.PENDING and (failed or "comments" in feedback):
        return f"If a comment or a failed check calls for a change, call revise. Otherwise: {step}"
    return step


def _for_started_build(build: Build) -> str:
    if build.is_active:
        return "Call build_status with this id to follow it."
    if build.result_id:
        return f"Its Diff is {build.result_id}: call wait_for_decision with that id, then apply."
    return "It has ended with no Diff; build_status says why."
