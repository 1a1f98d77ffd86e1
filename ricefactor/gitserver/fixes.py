"""Telling a fix for the pusher's own proposal from a new change that is stacked on it."""

from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.artifacts.models import LANDING_QUEUE, Artifact

_SENT_BACK: dict[str, str] = {
    Status.CHANGES_REQUESTED: "was sent back for changes",
    Status.STALE: "no longer fits its branch",
}


def why_it_needs_a_fix(actor: User, artifact: Artifact) -> str:
    """Return why the actor's own change cannot land without a revision, or "" if it can or is not theirs."""
    if artifact.author != actor or artifact.has_started():
        return ""
    if artifact.status in _SENT_BACK or artifact.status not in REVIEWABLE:
        return _SENT_BACK.get(artifact.status, "")
    if any(check.required and check.outcome == "failed" for check in gate.checks_of(artifact)):
        return "failed a required check"
    landings = artifact.runs.filter(queue=LANDING_QUEUE, params__digest__in=artifact.digests())
    last = landings.order_by("created_at").last()
    return "was refused by the remote" if last and last.result.get("refused") == "change" else ""
