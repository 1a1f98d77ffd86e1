"""What reviewers and checks have said about a proposal, as its agent needs to hear it."""

import hashlib
from typing import Any

from ricefactor.approvals import gate
from ricefactor.approvals.gate import checks_of
from ricefactor.approvals.models import FINAL, Comment, Decision, Proposal, Status
from ricefactor.approvals.standing import CheckSummary
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.reports import Report
from ricefactor.checks.schemas import ComparisonOut, comparisons_of
from ricefactor.mcp.replies import present
from ricefactor.messaging import wakeups

_OUTPUT_TAIL = 3000
_QUOTED = 300


def await_news(proposal: Proposal, seen: str, timeout: float) -> None:
    """Refresh the proposal until there is something to act on that the cursor `seen` does not cover."""

    def has_news() -> bool:
        proposal.refresh_from_db()
        news = _news(proposal)
        return proposal.status in FINAL or (bool(news) and _cursor(proposal, news) != seen)

    gate.refresh(proposal)
    if not wakeups.wait_until(proposal.pk, has_news, timeout):
        gate.refresh(proposal)


def feedback(proposal: Proposal) -> dict[str, Any]:
    """Its checks, walkthroughs, standing decisions and comments, and a cursor that covers them all."""
    cursor = _cursor(proposal, _news(proposal))  # First, so that it covers nothing that the reply lacks.
    decisions = proposal.decisions.filter(voided_at=None).select_related("user")
    return present(
        checks=[_check(check) for check in checks_of(proposal)],
        before_after=[_comparison(comparison) for comparison in _comparisons(proposal)],
        decisions=[present(by=d.decider, verdict=d.verdict, reason=d.reason) for d in decisions],
        comments=comments(proposal),
        cursor=cursor,
    )


def comments(proposal: Proposal) -> list[dict[str, Any]]:
    """Oldest first. A line comment quotes its line, since the agent has no file with those line numbers."""
    return [
        present(
            author=comment.author.username,
            path=comment.path,
            line=comment.line,
            side=comment.side if comment.line else None,
            code=_quoted_line(proposal, comment),
            body=comment.body,
            on_earlier_revision=comment.digest != proposal.digest or None,
        )
        for comment in proposal.comments.select_related("author")
    ]


def _news(proposal: Proposal) -> list[object]:
    """All that calls for the agent's attention; empty while it can only wait."""
    remarks = proposal.comments.exclude(author_id=proposal.author_id, author__role="agent")
    if isinstance(proposal, Artifact):
        revised = proposal.revisions.order_by("-number").values("created_at")[:1]
        remarks = remarks.filter(created_at__gte=revised)
    objections = proposal.decisions.filter(voided_at=None, verdict=Decision.Verdict.REQUEST_CHANGES)
    return [
        *([] if proposal.status in (Status.PREPARING, Status.PENDING) else [str(proposal.status)]),
        *(("comment", pk) for pk in remarks.values_list("pk", flat=True)),
        *(("objection", pk) for pk in objections.values_list("pk", flat=True)),
        *(check.name for check in checks_of(proposal) if check.status == "failed"),
        *(("pages", item.id) for item in _comparisons(proposal) if _went_wrong(item.report)),
    ]


def _cursor(proposal: Proposal, news: list[object]) -> str:
    return hashlib.sha256(repr((proposal.digest, news)).encode()).hexdigest()[:8]


def _check(check: CheckSummary) -> dict[str, Any]:
    output = check.output if check.status == "failed" else ""
    return present(
        name=check.name,
        status=check.status,
        required=check.required,
        fails_on_base=check.fails_on_base or None,
        output=output if len(output) <= _OUTPUT_TAIL else f"[start cut]\n{output[-_OUTPUT_TAIL:]}",
    )


def _comparisons(proposal: Proposal) -> list[ComparisonOut]:
    rows = comparisons_of(proposal) if isinstance(proposal, Artifact) else []
    return [ComparisonOut.model_validate(row) for row in rows]


def _went_wrong(report: Report) -> bool:
    return report.broken or bool(report.new_console_errors)


def _comparison(comparison: ComparisonOut) -> dict[str, Any]:
    report = comparison.report
    changed = [
        present(step=step.title, changed=f"{step.changed_ratio:.1%}", error=step.after and step.after.error)
        for step in report.changed_steps
    ]
    return present(
        name=comparison.name,
        status=comparison.status,
        error=report.after_error,
        changed_steps=changed,
        new_console_errors=report.new_console_errors,
    )


def _quoted_line(proposal: Proposal, comment: Comment) -> str:
    if not (isinstance(proposal, Artifact) and comment.line and comment.digest == proposal.digest):
        return ""
    change = proposal.revision.change
    for file in change.files if change else ():
        state = file.before if comment.side == Comment.Side.OLD else file.after
        if state and comment.path in (file.old_path, file.new_path):
            line = b"".join(state.data.split(b"\n", comment.line)[comment.line - 1 : comment.line])
            return line.decode(errors="replace").rstrip()[:_QUOTED]
    return ""
