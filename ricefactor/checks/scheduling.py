"""Queuing the trials of an artifact. The caller holds its lock, and consults the gate afterwards."""

from collections.abc import Iterable

from django.db.models import QuerySet

from ricefactor.accounts.models import User
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.checks.models import Check, CheckResult, Comparison, Environment, Trial, Walkthrough
from ricefactor.checks.results import new_result
from ricefactor.messaging import wakeups
from ricefactor.runs.actions import enqueue
from ricefactor.runs.models import Run


def retire(trials: QuerySet[CheckResult] | QuerySet[Comparison]) -> None:
    """Make these trials history, and stop those that are still going."""
    current = trials.filter(current=True)
    going = Run.objects.active().filter(kind__in=("check", "compare"))
    going.filter(pk__in=current.values_list("run", flat=True)).update(cancel_requested=True)
    current.update(current=False)


def _queue(actor: User | None, kind: str, title: str, trial: CheckResult | Comparison) -> None:
    artifact = trial.artifact
    trial.run = enqueue(actor, kind, f"{title}: {artifact}", repository=artifact.repo, subject_id=artifact.pk)
    trial.save()
    wakeups.announce(artifact.pk)


def queue_checks(actor: User | None, artifact: Artifact, checks: Iterable[Check]) -> None:
    """Run these checks on the current digest, in place of their earlier results."""
    for check in checks:
        retire(artifact.check_results.filter(name=check.name))
        _queue(actor, "check", f"Check {check}", new_result(artifact, check))


def queue_comparisons(actor: User | None, artifact: Artifact, walkthroughs: Iterable[Walkthrough]) -> None:
    """Walk through the app before and after the current digest, if the repository says how to serve it."""
    for walkthrough in walkthroughs:
        retire(artifact.comparisons.filter(name=walkthrough.name))
        comparison = Comparison(
            artifact=artifact, digest=artifact.digest, name=walkthrough.name, required=walkthrough.required
        )
        if Environment.of(artifact.repo).serve_command:
            _queue(actor, "compare", f"Before and after, {walkthrough}", comparison)
        elif walkthrough.required:
            comparison.status, comparison.error_code = Trial.Status.FAILED, "APP_NOT_SERVED"
            comparison.output = "Not run: the repository has no serve command."
            comparison.save()


def queue_all(artifact: Artifact, actor: User | None) -> None:
    """Everything that the repository tries a change with."""
    if artifact.type in CHANGE_TYPES:
        queue_checks(actor, artifact, artifact.repo.checks.all())
        queue_comparisons(actor, artifact, artifact.repo.walkthroughs.all())


def call_off(artifact: Artifact, actor: User | None) -> None:
    """Stop trying a proposal that has ended."""
    artifact.runs.active().filter(kind__in=("check", "compare", "prepare")).update(cancel_requested=True)
