"""What reviewers and checks have said about a proposal, as its agent needs to hear it."""

import hashlib
from collections.abc import Iterable
from typing import Any

from executor.text import decode_bytes
from ricefactor.accounts.models import Role
from ricefactor.approvals.gate import standing
from ricefactor.approvals.models import FINAL, REVIEWABLE, Comment, Decision, Proposal, Status
from ricefactor.approvals.standing import CheckSummary
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.models import not_run_reason
from ricefactor.checks.results import gather
from ricefactor.lib.dicts import present

_OUTPUT_TAIL = 3000
_QUOTED = 300
_QUOTED_LINES = 20


class Feedback:
    """A proposal's evidence, its comments and the decisions that still count, each read once."""

    def __init__(self, proposal: Proposal) -> None:
        current = standing(proposal)
        self._proposal, self._checks = proposal, current.checks
        self._decisions = [decision for decision in current.decisions if not decision.voided_at]
        self._evidence = gather(proposal) if isinstance(proposal, Artifact) else {}
        self._comments = list(proposal.comments.prefetch_related("author"))
        self.missing = current.missing if proposal.status in REVIEWABLE else []
        self.cursor = hashlib.sha256(repr((proposal.digest, self._news())).encode()).hexdigest()[:8]

    def has_news(self, seen: str) -> bool:
        """Whether there is feedback to act on that is newer than the cursor `seen`."""
        return self._proposal.status in FINAL or (bool(self._news()) and self.cursor != seen)

    def reply(self) -> dict[str, Any]:
        """Return the feedback as the fields of a tool's reply."""
        evidence: dict[str, Any] = {"checks": [_check(check) for check in self._checks]}
        for kind, results in self._evidence.items():
            kind.tell_agent(results, evidence)
        return present(
            **evidence,
            decisions=[present(by=d.decider, verdict=d.verdict, reason=d.reason) for d in self._decisions],
            comments=comments(self._proposal, self._comments),
            cursor=self.cursor,
        )

    def _news(self) -> list[object]:
        """List what calls for the agent's attention. The list is empty while the agent can only wait."""
        proposal = self._proposal
        since = proposal.revision.created_at if isinstance(proposal, Artifact) else proposal.created_at
        own = (proposal.author_id, Role.AGENT)
        remarks = [c for c in self._comments if c.created_at >= since and (c.author_id, c.author.role) != own]
        settled = [check for check in self._checks if not check.is_proving]
        return [
            *([] if proposal.status in (Status.PREPARING, Status.PENDING) else [str(proposal.status)]),
            *(("comment", each.pk) for each in remarks),
            *(("objection", d.pk) for d in self._decisions if d.verdict == Decision.Verdict.REQUEST_CHANGES),
            *(check.name for check in settled if check.status == "failed" or check.caution),
            *(
                (kind.key, each.pk)
                for kind, rows in self._evidence.items()
                for each in rows
                if each.alerts_agent
            ),
        ]


def comments(proposal: Proposal, rows: Iterable[Comment]) -> list[dict[str, Any]]:
    """Format comments for a reply. Each quotes its lines, since the agent has no file with those numbers."""
    return [
        present(
            id=comment.pk,
            author=comment.author.username,
            reply_to=comment.reply_to_id,
            path=comment.path,
            start_line=comment.start_line,
            line=comment.line,
            side=comment.side if comment.line else None,
            code=_quoted_lines(proposal, comment),
            body=comment.body,
            resolved=bool(comment.resolved_by_id) or None,
            on_earlier_revision=comment.digest != proposal.digest or None,
        )
        for comment in rows
    ]


def _check(check: CheckSummary) -> dict[str, Any]:
    output = check.output if check.status == "failed" else ""
    return present(
        name=check.name,
        status=check.status,
        outcome=check.outcome if check.outcome != check.status else "",
        note=_note(check),
        required=check.required,
        fails_on_base=check.fails_on_base or None,
        caution=check.caution and f"It {check.caution}.",
        output=output if len(output) <= _OUTPUT_TAIL else f"[start cut]\n{output[-_OUTPUT_TAIL:]}",
    )


def _note(check: CheckSummary) -> str:
    if check.outcome == "not_run":
        return f"It did not run, so it says nothing about the change: {not_run_reason(check.error_code)}."
    return "An admin overrode it, so it no longer blocks approval." if check.overridden else ""


def _quoted_lines(proposal: Proposal, comment: Comment) -> str:
    if not (isinstance(proposal, Artifact) and comment.line and comment.digest == proposal.digest):
        return ""
    change, first = proposal.revision.change, comment.start_line or comment.line
    for file in change.files if change and not comment.reply_to_id else ():
        state = file.before if comment.side == Comment.Side.OLD else file.after
        if state and comment.path in (file.old_path, file.new_path):
            lines = decode_bytes(state.data).split("\n", comment.line)[first - 1 : comment.line]
            return "\n".join(line.rstrip()[:_QUOTED] for line in lines[:_QUOTED_LINES])
    return ""
