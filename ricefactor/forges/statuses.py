"""Our two commit statuses, worked out from the evidence and from the gate. Nothing here calls a forge."""

from collections.abc import Iterable, Sequence
from typing import Literal

from executor.forges import APPROVAL_STATUS, PROOF_STATUS, CommitStatus
from executor.text import name_some
from ricefactor.accounts.stand_ins import with_logins
from ricefactor.approvals import gate
from ricefactor.approvals.models import Status
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.models import CheckResult, Comparison, Trial
from ricefactor.checks.summary import Summary, one_line

State = Literal["pending", "success", "failure"]
#: GitHub's limit, which is the lowest.
MAX_DESCRIPTION = 140


def status(name: str, state: State, description: str, url: str = "") -> CommitStatus:
    """Return a status whose description is one short line with no secret."""
    return CommitStatus(name=name, state=state, description=one_line(description, MAX_DESCRIPTION), url=url)


def proof_status(summary: Summary, url: str = "") -> CommitStatus:
    """Return the proof status for a change's results. It is green only if what is required has run."""
    return status(PROOF_STATUS, *_proof(summary), url)


def deciding(results: Sequence[Trial]) -> list[Trial]:
    """Return the results that the proof status waits for: the required ones, or all if no check is."""
    has_required = any(each.required and isinstance(each, CheckResult | Comparison) for each in results)
    return [each for each in results if each.required or not (has_required or each.is_advisory)]


def _proof(summary: Summary) -> tuple[State, str]:
    tried = [each for each in summary.results if isinstance(each, CheckResult | Comparison)]
    required = [each for each in summary.results if each.required]
    if failed := [each.label for each in required if each.blocks and not each.why_not_run]:
        return "failure", f"Failed: {name_some(failed)}"
    # An override excuses a failure. It cannot stand in for a check that never ran.
    if not_run := [each for each in required if each.why_not_run]:
        return "failure", f"{not_run[0].label} did not run: {not_run[0].why_not_run}"
    if not tried:
        return "failure", "Nothing was checked: this repository has no checks"
    if going := [each.label for each in deciding(summary.results) if not each.is_complete]:
        return "pending", f"Checking: {name_some(going)}"
    if overridden := [each.label for each in required if each.overridden_by_id]:
        return "success", f"Failed, and overridden by an admin: {name_some(overridden)}"
    if not any(each.outcome == "passed" for each in tried):
        return "failure", "No check is required, and none passed"
    return "success", "The required checks pass" if summary.outcome == "running" else summary.headline


def approval_status(artifact: Artifact, url: str = "") -> CommitStatus:
    """Return the approval status for a change under review. It is green only while the policy is met."""
    standing = gate.standing(artifact)
    if objections := [with_logins(each.decider) for each in standing.objections]:
        return status(APPROVAL_STATUS, "failure", f"Changes requested by {name_some(objections)}", url)
    if found := next((each for each in standing.missing if each.code == "FINDING_OPEN"), None):
        return status(APPROVAL_STATUS, "failure", found.message, url)
    if standing.missing:
        # What people must do comes last, and the checks have a status of their own.
        return status(APPROVAL_STATUS, "pending", with_logins(standing.missing[-1].message), url)
    if artifact.status != Status.APPROVED:
        return status(APPROVAL_STATUS, "pending", "It is not approved yet.", url)
    approvers = [with_logins(each) for each in standing.approvers]
    return status(APPROVAL_STATUS, "success", f"Approved by {name_some(approvers)}", url)


def worst(statuses: Iterable[CommitStatus]) -> CommitStatus:
    """Return the status that a commit gets when it is the head of several pull requests."""
    return min(statuses, key=lambda each: ("failure", "pending", "success").index(each.state))
