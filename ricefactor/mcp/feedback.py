"""What reviewers and checks have said about a proposal, as its agent needs to hear it."""

import hashlib
from collections.abc import Iterable
from itertools import islice
from typing import Any

from executor.text import decode_bytes
from ricefactor.accounts.models import Role
from ricefactor.approvals.gate import standing
from ricefactor.approvals.models import FINAL, REVIEWABLE, Comment, Decision, Proposal, Status
from ricefactor.approvals.standing import CheckSummary
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.models import CheckResult, Comparison, not_run_reason
from ricefactor.checks.reports import Report
from ricefactor.checks.results import comparisons_of, results_of
from ricefactor.checks.suite_report import Tests
from ricefactor.mcp.replies import present

_OUTPUT_TAIL = 3000
_QUOTED = 300
_QUOTED_LINES = 20
_MESSAGE = 600
_MESSAGES = 10


class Feedback:
    """A proposal's checks, walkthroughs, standing decisions and comments, each read once."""

    def __init__(self, proposal: Proposal) -> None:
        current = standing(proposal)
        self._proposal, self._checks = proposal, current.checks
        self._decisions = [decision for decision in current.decisions if not decision.voided_at]
        self._comparisons = comparisons_of(proposal) if isinstance(proposal, Artifact) else []
        self._comments = list(proposal.comments.prefetch_related("author"))
        self.missing = current.missing if proposal.status in REVIEWABLE else []
        self.cursor = hashlib.sha256(repr((proposal.digest, self._news())).encode()).hexdigest()[:8]

    def has_news(self, seen: str) -> bool:
        """Whether there is feedback to act on that is newer than the cursor `seen`."""
        return self._proposal.status in FINAL or (bool(self._news()) and self.cursor != seen)

    def reply(self) -> dict[str, Any]:
        """Return all the feedback as the fields of a tool's reply."""
        proposal = self._proposal
        stored = results_of(proposal) if self._checks and isinstance(proposal, Artifact) else []
        results = {each.name: each for each in stored}
        proven = any(each.tests and each.tests["proving"] for each in stored)
        return present(
            checks=[_check(check, results.get(check.name), proven) for check in self._checks],
            before_after=[_comparison(comparison) for comparison in self._comparisons],
            decisions=[present(by=d.decider, verdict=d.verdict, reason=d.reason) for d in self._decisions],
            comments=comments(proposal, self._comments),
            cursor=self.cursor,
        )

    def _news(self) -> list[object]:
        """List the events that the agent should act on. The list is empty while it can only wait."""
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
            *(("pages", each.pk) for each in self._comparisons if each.blocks or _went_wrong(each.findings)),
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


def _check(check: CheckSummary, result: CheckResult | None, proven: bool) -> dict[str, Any]:
    output = check.output if check.status == "failed" else ""
    return present(
        name=check.name,
        status=check.status,
        outcome=check.outcome if check.outcome != check.status else "",
        note=_note(check),
        required=check.required,
        fails_on_base=check.fails_on_base or None,
        caution=check.caution and f"It {check.caution}.",
        tests=_tests(Tests.model_validate(result.tests), proven) if result and result.tests else None,
        **{name: getattr(result, name, None) for name in ("uncovered", "unmeasured", "problems", "outdated")},
        output=output if len(output) <= _OUTPUT_TAIL else f"[start cut]\n{output[-_OUTPUT_TAIL:]}",
    )


def _note(check: CheckSummary) -> str:
    if check.outcome == "not_run":
        return f"It did not run, so it says nothing about the change: {not_run_reason(check.error_code)}."
    return "An admin overrode it, so it no longer blocks approval." if check.overridden else ""


def _tests(tests: Tests, proven: bool) -> dict[str, Any]:
    messages = {name: message[:_MESSAGE] for name, message in islice(tests.messages.items(), _MESSAGES)}
    note = "No test proves the change." if tests.compared and not proven else ""
    return present(
        **tests.model_dump(exclude={"messages", "compared", "unloaded", "not_run"}),
        messages=messages,
        unloaded=list(tests.unloaded),
        not_run=len(tests.not_run) or None,
        note="The tests could not be loaded." if tests.unloaded else note,
    )


def _went_wrong(report: Report) -> bool:
    return report.broken or bool(report.new_console_errors or report.new_failed_requests)


def _comparison(comparison: Comparison) -> dict[str, Any]:
    report = comparison.findings
    changed = [
        present(
            step=step.title,
            variant=step.variant,
            changed=f"{step.changed_ratio * 100:.2g}%"
            if step.changed_ratio < 0.001
            else f"{step.changed_ratio:.1%}",
            changes=step.changes,
            error=step.after and step.after.error,
        )
        for step in report.changed_steps
    ]
    return present(
        name=comparison.name,
        status=comparison.status,
        outcome=comparison.outcome if comparison.outcome != comparison.status else "",
        verdict="" if comparison.is_active else comparison.verdict,
        error=comparison.output if comparison.error_code else report.after_error,
        changed_steps=changed,
        unseen=report.unseen,
        new_console_errors=report.new_console_errors,
        images="Call view_change to see a step." if changed else "",
    )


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
