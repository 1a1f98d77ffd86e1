"""Whose turn a task or a build is."""

from dataclasses import replace
from typing import Any

from django.dispatch import receiver

from executor.text import name_some
from ricefactor.approvals import turns
from ricefactor.approvals.models import FINAL, Decision, Proposal, Status, status_changed
from ricefactor.approvals.standing import Standing
from ricefactor.approvals.turns import reading
from ricefactor.approvals.turns.models import QUESTION, Party, Turn
from ricefactor.builds.models import Build
from ricefactor.builds.paying import key_holder
from ricefactor.checks.turns import for_budget, update_after_commit
from ricefactor.runs.ending import run_ended
from ricefactor.runs.models import Run
from ricefactor.spending.budgets import BUDGET_QUEUE


def turn_of(build: Build, standing: Standing | None) -> Turn | None:
    """Return what the build waits for, or None if it is done, or a person has stopped it."""
    if standing:
        return reading.for_request(standing, f"{build.author} cannot start it until a person approves.")
    if build.status != Status.APPLIED or build.run_id is None:
        return None  # A request that went stale cannot be revised, so nobody can act on it.
    run = build.run = Run.objects.get(pk=build.run_id)
    if run.is_active and run.queue == BUDGET_QUEUE:
        return for_budget(run)
    if run.is_active:
        return Turn(Party.CHECKS, "AGENT_AT_WORK", "Agent at work", "It needs nobody for now.")
    if run.status == Run.Status.SUCCESS or build.was_stopped or _is_superseded(build):
        return None
    if build.has_a_question:
        code, verdict, reason = QUESTION, "Has a question", build.question
    elif hosts := [each.host for each in build.refused_hosts.filter(allowed_by=None)]:
        code, verdict, reason = "HOST_REFUSED", "Needs a host", f"It could not reach {name_some(hosts)}."
    else:
        code, verdict, reason = "STOPPED", "Did not finish", " ".join(run.errors).partition("\n")[0]
    turn = Turn(Party.ANSWER, code, verdict, reason, blocks_agent=code != "STOPPED", digest=str(run.pk))
    turn = reading.for_answer(build, turn, *_requesters(build))
    holder = key_holder(build)  # It may have been assigned while the team's key still paid.
    return replace(turn, asked=frozenset([holder.pk])) if holder else turn


def _is_superseded(build: Build) -> bool:
    """Whether a task's proposal has ended, or the same recipes have been built again since."""
    if build.task:
        return Build.objects.filter(pk=build.pk, result__status__in=FINAL).exists()
    same = Build.objects.filter(repository=build.repository_id, task="", path=build.path)
    return same.filter(status=Status.APPLIED, created_at__gt=build.created_at).exists()


def _requesters(build: Build) -> list[int]:
    """Return the person who asked for the build, or those who approved an agent's request for it."""
    if build.author.can_review:
        return [build.author_id]
    approvals = build.decisions.filter(verdict=Decision.Verdict.APPROVE)
    return [pk for pk in approvals.values_list("user", flat=True) if pk]


@receiver(run_ended)
def follow_run(run: Run, **_: Any) -> None:
    """When its agent stops, a build may need a person, and its change may be ready for review."""
    if run.kind == "build":
        build = Build.of(run)
        turns.update(build)
        if build.result_id:
            update_after_commit(build.result_id)


@receiver(status_changed)
def follow_status(proposal: Proposal, **_: Any) -> None:
    """Update the turns that depend on a build that starts, or on a change that ends."""
    stopped = Build.objects.filter(waits__party=Party.ANSWER, waits__ended_at=None)
    if isinstance(proposal, Build) and proposal.status == Status.APPLIED:
        if proposal.result_id:
            update_after_commit(proposal.result_id)
        if not proposal.task:
            for earlier in stopped.filter(repository=proposal.repository_id, task="", path=proposal.path):
                turns.update(earlier)
    elif proposal.kind == "artifact" and proposal.status in FINAL:
        for build in stopped.filter(result=proposal.pk):
            turns.update(build)
