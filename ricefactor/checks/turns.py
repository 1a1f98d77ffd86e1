"""Whose turn a patch or a plan is, by its status, its evidence and its landing."""

from dataclasses import replace
from functools import partial
from typing import Any

from django.db import transaction
from django.dispatch import receiver

from executor.text import name_some
from ricefactor.approvals import turns
from ricefactor.approvals.models import FINAL, Status
from ricefactor.approvals.standing import CheckSummary, Standing
from ricefactor.approvals.turns import reading
from ricefactor.approvals.turns.models import Audience, Party, Turn
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.artifacts.running import EXECUTORS
from ricefactor.checks.flags import UNEXAMINED
from ricefactor.checks.models import Trial, not_run_reason
from ricefactor.checks.verdict import verdicts_of
from ricefactor.runs.ending import run_ended
from ricefactor.runs.models import Run

#: The requirements, besides flags, that a person must read before deciding, each with its code and verdict.
_TO_READ = {
    "FINDING_OPEN": ("FINDING", "Has a finding"),
    "TESTS_REWRITTEN": ("FLAGGED", "Tests rewritten"),
    "UNTRUSTED_AUTHOR": ("STRANGER", "From a stranger"),
}


def turn_of(artifact: Artifact, standing: Standing | None) -> Turn | None:
    """Return what the artifact waits for, or None if it waits for nothing."""
    if artifact.status == Status.PREPARING:
        return Turn(Party.CHECKS, "PREPARING", "Preparing", "Its diff is being worked out.")
    if artifact.status == Status.INVALID:
        return Turn(Party.AUTHOR, "INVALID", "Cannot be used", artifact.revision.error_message)
    if standing is None:
        return reading.of_stale(artifact)
    turn = reading.sent_back(standing) or _as_draft(artifact)
    if turn is None and artifact.status == Status.APPROVED:
        turn = _landing(artifact, standing)
    elif turn is None:
        turn = _under_review(artifact, standing)
    caution = _to_read(artifact, standing)
    return replace(turn, caution=caution[2]) if turn and caution else turn


def _as_draft(artifact: Artifact) -> Turn | None:
    if not (artifact.is_followed and (artifact.pull_request or {}).get("is_draft")):
        return None
    return Turn(Party.AUTHOR, "DRAFT", "Draft", "Its pull request is not marked as ready.")


def _to_read(artifact: Artifact, standing: Standing) -> tuple[str, str, str] | None:
    """Return the code, the verdict and the reason of the first thing that a reviewer must read."""
    found = [(*_TO_READ[item.code], item.message) for item in standing.unmet if item.code in _TO_READ]
    if artifact.revision.flags:
        found.append(("FLAGGED", "Flagged", f"It is flagged: {name_some(artifact.revision.flag_labels)}."))
    return min(found, key=lambda each: each[0], default=None)


def _under_review(artifact: Artifact, standing: Standing) -> Turn:
    blocking = [
        check
        for check in standing.checks
        if check.required and check.status == Trial.Status.FAILED and not check.overridden
    ]
    if failed := [each for each in blocking if each.outcome != "not_run" and not each.fails_on_base]:
        return _failed(artifact, failed)
    if held := reading.held_up(standing):
        return held
    if UNEXAMINED in artifact.revision.flags:
        return Turn(Party.CHECKS, "CHECKING", "Examining", "The diff is being read for weakened tests.")
    if artifact.builds.filter(run__status__in=Run.ACTIVE).exists():
        return Turn(Party.CHECKS, "AGENT_AT_WORK", "Agent at work", "Its agent may still revise it.")
    if blocking:
        return _without_verdict(artifact, standing, blocking[0])
    return reading.for_reviewers(standing, *(_to_read(artifact, standing) or _evidence(artifact, standing)))


def _failed(artifact: Artifact, checks: list[CheckSummary]) -> Turn:
    if thrown_out := _failed_landing(artifact):
        return Turn(Party.AUTHOR, "CHECK_FAILED", "Failed in the queue", " ".join(thrown_out.errors))
    lines = (line.detail for line in verdicts_of([artifact.pk])[artifact.pk] if line.status == "failed")
    reason = next(lines, f"{name_some([check.name for check in checks])} failed.")
    return Turn(Party.AUTHOR, "CHECK_FAILED", "Check failed", reason)


def _without_verdict(artifact: Artifact, standing: Standing, check: CheckSummary) -> Turn:
    """Return the turn of those who can deal with a required check whose failure is not the author's doing."""
    if check.outcome == "not_run":
        reason = f"“{check.name}” did not run: {not_run_reason(check.error_code)}."
        turn = Turn(Party.REVIEWER, "CHECK_NOT_RUN", "Check did not run", reason)
        return reading.for_answer(artifact, turn)
    reason = f"“{check.name}” fails without this change too. An admin can override it."
    return Turn(Party.REVIEWER, "FAILS_ON_BASE", "Check was failing already", reason, Audience.ADMINS)


def _evidence(artifact: Artifact, standing: Standing) -> tuple[str, str, str]:
    """Return the code, the verdict and the reason for a change that nothing holds up."""
    if artifact.type not in CHANGE_TYPES:
        return "READY", "Ready for review", f"It is a {artifact.type}, on which no checks run."
    has_evidence = standing.checks or standing.policy.challenger
    for line in verdicts_of([artifact.pk])[artifact.pk] if has_evidence else ():
        if line.status in ("failed", "warning"):
            return "NEEDS_A_LOOK", line.label, line.detail
    for item in standing.unmet:
        if item.code in ("CHECK_FAILED", "CHECK_NOT_CLEAN", "CI_NOT_CLEAN"):
            return "NEEDS_A_LOOK", "Needs a look", item.message
    return "READY", "Ready for review", reading.checks_passed(standing)


def _landing(artifact: Artifact, standing: Standing) -> Turn | None:
    """Return the turn of an approved artifact. A document is done with once it is approved."""
    if artifact.type not in EXECUTORS:
        return None
    approved = f"Approved by {', '.join(standing.approvers)}."
    run = _last_landing(artifact)
    if run and run.is_active:
        return Turn(
            Party.LANDING, "LANDING", "Landing" if artifact.type in CHANGE_TYPES else "Running", approved
        )
    approvers = [approval.user_id for approval in standing.approvals if approval.user_id]
    if run and run.outcome == Run.Status.FAILURE:
        turn = Turn(Party.LANDING, "LANDING_FAILED", "Did not land", " ".join(run.errors))
        people = [run.requested_by.pk] if run.requested_by and run.requested_by.can_review else approvers
        return reading.for_answer(artifact, turn, *people)
    # An agent lands its own change. A person who approved their own has just chosen not to land it yet.
    is_for_author = artifact.author.can_review and artifact.author_id not in approvers
    asked = frozenset([artifact.author_id] if is_for_author else [])
    return Turn(Party.LANDING, "READY_TO_LAND", "Ready to land", approved, asked=asked)


def _last_landing(artifact: Artifact) -> Run | None:
    runs = artifact.runs.filter(params__mode="apply", params__digest__in=artifact.digests())
    return runs.defer("diffs").order_by("created_at").last()


def _failed_landing(artifact: Artifact) -> Run | None:
    run = _last_landing(artifact)
    return run if run and run.error_code == "CHECK_FAILED" else None


def update_after_commit(identifier: Any) -> None:
    """Update an artifact's turn from a transaction that must not wait for the artifact's lock."""

    def update(pk: Any) -> None:
        for artifact in Artifact.objects.filter(pk=pk).exclude(status__in=FINAL):
            turns.update(artifact)

    transaction.on_commit(partial(update, identifier), robust=True)


@receiver(run_ended)
def follow_landing(run: Run, **_: Any) -> None:
    """A landing that fails or is cancelled may leave its change approved, with nothing to land it."""
    if run.params.get("mode") == "apply" and run.status == Run.Status.FAILURE:
        update_after_commit(run.subject_id)
