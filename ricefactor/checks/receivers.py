"""Where checks join the gate and the apply. Every command imports this, so the engines load only on use."""

from datetime import datetime
from typing import Any

from django.dispatch import receiver

from ricefactor.accounts.models import User
from ricefactor.approvals.models import Proposal
from ricefactor.approvals.signals import CheckSummary, Unmet, check_results, requirements
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.artifacts.signals import applying, prepared
from ricefactor.checks.models import CheckResult
from ricefactor.checks.standing import results_of, unmet
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run
from ricefactor.screenshots.signals import cleaned


def _results(proposal: Proposal) -> list[CheckResult]:
    return results_of(proposal.specific) if isinstance(proposal.specific, Artifact) else []


@receiver(prepared)
def try_the_change(artifact: Artifact, actor: User, **_: Any) -> None:
    """Flag the new revision, and queue its checks and walkthroughs in place of the last one's."""
    from ricefactor.checks import flags, scheduling

    if artifact.type in CHANGE_TYPES:
        flags.flag(actor, artifact)
        scheduling.queue_all(actor, artifact)


@receiver(requirements)
def checks_must_pass(proposal: Proposal, **_: Any) -> list[Unmet]:
    """What the checks hold up."""
    return [item for result in _results(proposal) if (item := unmet(result))]


@receiver(check_results)
def summarize(proposal: Proposal, **_: Any) -> list[CheckSummary]:
    """The checks, for the API and for policy."""
    return [
        CheckSummary(result.name, str(result.status), result.output, result.required, result.fails_on_base)
        for result in _results(proposal)
    ]


@receiver(applying)
def check_again(artifact: Artifact, run: Run, log: RunLog, **_: Any) -> None:
    """Stop an apply whose required checks no longer pass."""
    from ricefactor.checks.checking import confirm_before_apply

    confirm_before_apply(artifact, run, log)


@receiver(cleaned)
def forget_old_images(cutoff: datetime, **_: Any) -> None:
    """Before and after screenshots last as long as the gallery's do."""
    from ricefactor.checks.retention import remove_old_images

    remove_old_images(cutoff)
