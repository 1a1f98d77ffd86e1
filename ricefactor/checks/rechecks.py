"""Checking a change again in the background, because its branch has moved.

A recheck is a result that is not current yet. The gate keeps reading the earlier result until the recheck has
a verdict, so an approval does not lapse each time that the branch moves.
"""

from collections.abc import Sequence

from django.db import transaction

from ricefactor.approvals import turns
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.evidence import kind_for
from ricefactor.checks.models import Trial
from ricefactor.runs.models import Run


def outdated(results: Sequence[Trial], tree: str) -> list[Trial]:
    """Return the results whose verdict is about another merge than `tree`."""
    return [each for each in results if each.has_verdict and not each.has_tried(tree)]


def recheck_of(result: Trial) -> Trial | None:
    """Return the latest recheck that was to replace a result, and has not."""
    kind = kind_for(type(result))
    later = kind.model._default_manager.filter(artifact=result.artifact_id, pk__gt=result.pk, current=False)
    return later.filter(name=result.name).last()


def request_rechecks(artifact: Artifact, results: Sequence[Trial], tree: str) -> None:
    """Have each outdated result tried on `tree`, once, and drop the rechecks of any other merge."""
    if not any(_needs_action(each, tree) for each in results):
        return
    with transaction.atomic():
        digest = artifact.digest
        artifact.lock()
        if artifact.digest == digest and artifact.status in REVIEWABLE:
            for result in results:
                is_current = kind_for(type(result)).current(pk=result.pk).exists()
                if is_current and _needs_action(result, tree):
                    _recheck(artifact, result, tree)
            turns.update(artifact)  # Its reason must not go on saying that the checks pass.


def _needs_action(result: Trial, tree: str) -> bool:
    if not (result.has_verdict and result.is_complete):
        return False
    recheck = recheck_of(result)
    if result.has_tried(tree):
        return bool(recheck and recheck.is_active and recheck.tree)
    return recheck is None or recheck.tree != tree


def _recheck(artifact: Artifact, result: Trial, tree: str) -> None:
    """Until a recheck has run, its `tree` is the merge that it is for, or "" if it was dropped."""
    kind, is_wanted = kind_for(type(result)), not result.has_tried(tree)
    if (earlier := recheck_of(result)) and earlier.is_active:
        row = kind.model._default_manager.filter(pk=earlier.pk)
        # One that has not started keeps its place in the queue, since it will merge with the newest commit.
        if is_wanted and earlier.tree and row.filter(status=Trial.Status.QUEUED).update(tree=tree):
            return
        row.filter(status__in=Trial.ACTIVE).update(tree="")
        Run.objects.active().filter(pk__in=row.values("run")).update(cancel_requested=True)
    for planned in kind.planned(artifact) if is_wanted else ():
        if planned.identity == result.identity:
            planned.current, planned.tree = False, tree
            kind.start(None, planned)
