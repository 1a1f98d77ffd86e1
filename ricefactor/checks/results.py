"""What the checks have said about a proposal, and what that holds up. Nothing here changes anything."""

from collections.abc import Iterator

from ricefactor.approvals.models import REVIEWABLE, Proposal
from ricefactor.approvals.standing import Blocks, CheckSummary, Standing, Unmet
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.checks.models import Check, CheckResult, Consent

NO_SANDBOX = "SANDBOX_UNAVAILABLE"


def _stored(artifact: Artifact) -> list[CheckResult]:
    return list(
        artifact.check_results.filter(digest__in=artifact.tried_digests(), current=True).select_related("run")
    )


def results_of(artifact: Artifact) -> list[CheckResult]:
    """A result for each check on the current digest. While it is under review, one not yet run is queued."""
    if artifact.type not in CHANGE_TYPES:
        return []
    if artifact.status not in REVIEWABLE:
        return _stored(artifact)
    checks = list(artifact.repo.checks.all())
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
        Consent.objects.filter(artifact=artifact, digest__in=artifact.tried_digests()).values_list(
            "kind", flat=True
        )
    )


def summarize(proposal: Proposal) -> list[CheckSummary]:
    """The checks of any proposal, for the gate and the API."""
    return [
        CheckSummary(
            each.name,
            str(each.status),
            each.output or (each.run.waiting_reason if each.status == "queued" and each.run else ""),
            each.required,
            each.fails_on_base,
            each.error_code,
            overridden=each.overridden_by_id is not None,
        )
        for each in (results_of(proposal) if isinstance(proposal, Artifact) else ())
    ]


def checks_must_pass(standing: Standing) -> Iterator[Unmet]:
    """A required check holds up approval until it passes. Any other only rules out auto-approval."""
    for check in standing.checks:
        name = f"“{check.name}”"
        if check.status in CheckResult.ACTIVE:
            level = Blocks.COMPLETION if check.required else Blocks.AUTO_APPROVAL
            yield Unmet("CHECK_PENDING", f"The check {name} has not finished. {check.output}".strip(), level)
        elif check.status == CheckResult.Status.PASSED:
            continue
        elif check.overridden or not check.required:
            message = f"The check {name} failed, so a person must approve."
            yield Unmet("CHECK_FAILED", message, Blocks.AUTO_APPROVAL)
        elif check.error_code == NO_SANDBOX:
            message = f"The required check {name} has no sandbox to run in."
            yield Unmet("CHECK_FAILED", f"{message} A reviewer can let it run without one.", Blocks.APPROVAL)
        else:
            also = ", as it does without this change" if check.fails_on_base else ""
            advice = "Revise the change, or have an admin override it."
            yield Unmet("CHECK_FAILED", f"The required check {name} failed{also}. {advice}", Blocks.APPROVAL)
