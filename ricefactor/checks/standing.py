"""What the checks mean for a proposal's approval. Nothing here changes anything."""

from ricefactor import quick
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.approvals.signals import Blocks, Unmet
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.checks.models import Check, CheckResult, Consent

NO_SANDBOX = "SANDBOX_UNAVAILABLE"


def _stored(artifact: Artifact) -> list[CheckResult]:
    return quick.select(CheckResult, artifact_id=artifact.pk, digest=artifact.digest, current=True)


def results_of(artifact: Artifact) -> list[CheckResult]:
    """A result for each check on the current digest. While it is under review, one not yet run is queued."""
    if artifact.type not in CHANGE_TYPES:
        return []
    if artifact.status not in REVIEWABLE:
        return _stored(artifact)
    checks = quick.select(Check, repository_id=artifact.repository_id)
    known = {(result.name, result.command): result for result in _stored(artifact)} if checks else {}
    return [known.get((check.name, check.command)) or new_result(artifact, check) for check in checks]


def new_result(artifact: Artifact, check: Check) -> CheckResult:
    """An unsaved, queued result."""
    return CheckResult(
        artifact=artifact,
        digest=artifact.digest,
        name=check.name,
        command=check.command,
        required=check.required,
    )


def consents_of(artifact: Artifact) -> set[str]:
    """The kinds of `Consent` that the current digest has."""
    return set(
        Consent.objects.filter(artifact=artifact, digest=artifact.digest).values_list("kind", flat=True)
    )


def unmet(result: CheckResult) -> Unmet | None:
    """What a result holds up, if anything."""
    name = f"“{result.name}”"
    if result.is_active:
        level = Blocks.COMPLETION if result.required else Blocks.AUTO_APPROVAL
        return Unmet("CHECK_PENDING", f"The check {name} has not finished.", level)
    if not result.blocks:
        failed = Unmet(
            "CHECK_FAILED", f"The check {name} failed, so a person must approve.", Blocks.AUTO_APPROVAL
        )
        return None if result.status == result.Status.PASSED else failed
    if result.error_code == NO_SANDBOX:
        message = (
            f"The required check {name} has no sandbox to run in. A reviewer can let it run without one."
        )
    else:
        also = ", as it does without this change" if result.fails_on_base else ""
        message = f"The required check {name} failed{also}. Revise the change, or have an admin override it."
    return Unmet("CHECK_FAILED", message, Blocks.APPROVAL)
