"""Whose turn a patch or a plan is, by its status, its evidence and its landing."""

from dataclasses import replace
from typing import Any

from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone

from executor.text import name_some
from ricefactor.approvals import turns
from ricefactor.approvals.models import FINAL, Status
from ricefactor.approvals.standing import CheckSummary, Standing
from ricefactor.approvals.turns import reading
from ricefactor.approvals.turns.models import LEFT_TO_LAND, Audience, Party, Turn
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.artifacts.running import EXECUTORS
from ricefactor.checks.finding import Finding
from ricefactor.checks.flags import UNEXAMINED
from ricefactor.checks.models import CHECK_FAILED, Trial, not_run_reason
from ricefactor.checks.results import awaits_vouching, results_of, stale_dependencies
from ricefactor.checks.verdict import verdicts_of
from ricefactor.runs.ending import run_ended
from ricefactor.runs.models import Run
from ricefactor.spending.budgets import BUDGET_QUEUE

#: What a change clashed with is looked for among this many of the latest that landed.
_COMPARED = 100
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
        return _stale(artifact)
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
    if failed := [check for check in blocking if _is_its_fault(artifact, check)]:
        return _failed(artifact, failed)
    if held := reading.held_up(standing):
        may_cost = held.party == Party.CHECKS and standing.policy.challenger_blocks
        run = artifact.runs.active().filter(queue=BUDGET_QUEUE).first() if may_cost else None
        return for_budget(run) if run else held
    if UNEXAMINED in artifact.revision.flags:
        return Turn(Party.CHECKS, "CHECKING", "Examining", "The diff is being read for weakened tests.")
    if any(check.is_proving for check in blocking):
        return Turn(Party.CHECKS, "CHECKING", "Checks running", "Its failures are compared with the base's.")
    if artifact.builds.filter(run__status__in=Run.ACTIVE).exclude(run__queue=BUDGET_QUEUE).exists():
        return Turn(Party.CHECKS, "AGENT_AT_WORK", "Agent at work", "Its agent may still revise it.")
    if blocking:
        return _without_verdict(artifact, blocking[0])
    return reading.for_reviewers(standing, *(_to_read(artifact, standing) or _evidence(artifact, standing)))


def for_budget(run: Run) -> Turn:
    """Return the turn of a proposal whose run waits for a budget."""
    return Turn(Party.BUDGET, "OVER_BUDGET", "Over budget", run.waiting_reason)


def _is_its_fault(artifact: Artifact, check: CheckSummary) -> bool:
    """Whether a failed check ran, and either passes on the base or fails there in fewer tests."""
    if check.outcome == "not_run" or not check.fails_on_base:
        return check.outcome != "not_run"
    reports = [each.tests for each in results_of(artifact) if each.name == check.name and each.tests]
    return not check.is_proving and any(set(each["failed"]) - set(each["failed_on_base"]) for each in reports)


def _failed(artifact: Artifact, checks: list[CheckSummary]) -> Turn:
    names = name_some([f"“{check.name}”" for check in checks])
    run = _last_landing(artifact)
    if run and (run.is_active or run.error_code == CHECK_FAILED):
        rivals = name_some([f"“{each}”" for each in _landed_since(artifact)], 3)
        merged = f"{rivals}, which landed first" if rivals else f"{artifact.branch or 'the files'} as of now"
        return Turn(Party.AUTHOR, CHECK_FAILED, "Failed at landing", f"{names} fails together with {merged}.")
    if turn := _without_dependencies(artifact, names):
        return turn
    lines = (line for line in verdicts_of([artifact.pk])[artifact.pk] if line.status == "failed")
    reason = next((_sentence(line) for line in lines), f"{names} failed.")
    return Turn(Party.AUTHOR, CHECK_FAILED, "Check failed", reason)


def _without_dependencies(artifact: Artifact, names: str) -> Turn | None:
    """Return a reviewer's turn, if these checks failed without dependencies that a reviewer must allow."""
    if not (awaits_vouching(artifact) and (files := stale_dependencies(artifact))):
        return None
    reason = f"{names} failed without the dependencies in {name_some(files, 3)}."
    reason += " A reviewer can have them installed."
    turn = Turn(Party.REVIEWER, "NEEDS_DEPENDENCIES", "Needs its dependencies", reason)
    return reading.for_answer(artifact, turn)


def _stale(artifact: Artifact) -> Turn | None:
    """Return the turn of a change that no longer fits, naming the changes that got to its files first."""
    if (turn := reading.of_stale(artifact)) is None:
        return None
    paths = set(artifact.touched_paths())
    shared = {each: sorted(paths.intersection(each.revision.files)) for each in _landed_since(artifact)}
    if not (rivals := [f"“{each}”" for each, files in shared.items() if files]):
        return turn
    files = name_some(sorted({path for files in shared.values() for path in files}), 3)
    return replace(turn, reason=f"It clashes in {files} with {name_some(rivals, 3)}, which landed first.")


def _landed_since(artifact: Artifact) -> list[Artifact]:
    """Return the changes that have landed on its branch since it was last revised, the latest first."""
    revised = artifact.revisions.filter(merged=False).values_list("created_at", flat=True).last()
    landed = Artifact.objects.filter(
        repository=artifact.repository_id,
        branch=artifact.branch,
        type__in=CHANGE_TYPES,
        status=Status.APPLIED,
        updated_at__gte=revised or artifact.created_at,
    )
    rows = landed.select_related("current").only("title", "current__files")
    return list(rows.order_by("-updated_at")[:_COMPARED])


def _sentence(line: Finding) -> str:
    return f"{line.label}: {line.detail.rstrip('.')}." if line.detail else f"{line.label}."


def _without_verdict(artifact: Artifact, check: CheckSummary) -> Turn:
    """Return the turn of those who can deal with a required check whose failure is not the author's doing."""
    if check.outcome == "not_run":
        reason = f"“{check.name}” did not run: {not_run_reason(check.error_code)}."
        turn = Turn(Party.REVIEWER, "CHECK_NOT_RUN", "Checks not run", reason)
        return reading.for_answer(artifact, turn)
    if lacking := _without_dependencies(artifact, f"“{check.name}”"):
        return lacking
    reason = f"“{check.name}” fails without this change too. An admin can override it."
    return Turn(Party.REVIEWER, "FAILS_ON_BASE", "Check was failing already", reason, Audience.ADMINS)


def _evidence(artifact: Artifact, standing: Standing) -> tuple[str, str, str]:
    """Return the code, the verdict and the reason for a change that nothing holds up."""
    if artifact.type not in CHANGE_TYPES:
        return "READY", "Ready for review", f"It is a {artifact.type}, on which no checks run."
    has_evidence = standing.checks or standing.policy.challenger
    lines = verdicts_of([artifact.pk])[artifact.pk] if has_evidence else []
    for line in lines:
        if line.status in ("failed", "warning"):
            return "NEEDS_A_LOOK", line.label, line.detail or _sentence(line)
    for item in standing.unmet:
        if item.code in ("CHECK_FAILED", "CHECK_NOT_CLEAN", "CI_NOT_CLEAN"):
            return "NEEDS_A_LOOK", "Needs a look", item.message
    ended = [line for line in lines if line.status != "running"]
    running = [line for line in lines if line.status == "running"]
    shown = " ".join(_sentence(line) for line in [*ended[:2], *running[:1]])
    return "READY", "Ready for review", shown or "No check ran on it."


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
    turn = Turn(Party.LANDING, "READY_TO_LAND", "Ready to land", approved)
    if all(each.created_at < timezone.now() - LEFT_TO_LAND for each in standing.approvals):
        turn = replace(turn, reason=f"{approved} Nobody has landed it.")
        people = [*approvers, artifact.author_id] if artifact.author.can_review else approvers
        return reading.for_answer(artifact, turn, *people)
    # An agent lands its own change. A person who approved their own has just chosen not to land it yet.
    is_for_author = artifact.author.can_review and artifact.author_id not in approvers
    return replace(turn, asked=frozenset([artifact.author_id] if is_for_author else []))


def _last_landing(artifact: Artifact) -> Run | None:
    runs = artifact.runs.filter(params__mode="apply", params__digest__in=artifact.digests())
    return runs.defer("diffs").order_by("created_at").last()


def update_after_commit(identifier: Any) -> None:
    """Update an artifact's turn from a transaction that must not wait for the artifact's lock."""

    def update() -> None:
        for artifact in Artifact.objects.filter(pk=identifier).exclude(status__in=FINAL):
            turns.update(artifact)

    transaction.on_commit(update, robust=True)


@receiver(run_ended)
def follow_landing(run: Run, **_: Any) -> None:
    """A landing that fails or is cancelled may leave its change approved, with nothing to land it."""
    if run.params.get("mode") == "apply" and run.status == Run.Status.FAILURE:
        update_after_commit(run.subject_id)
