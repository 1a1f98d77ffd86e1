"""What a reviewer can do about the challenger: ask it, add a finding's test, or dismiss a finding."""

from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.comments import remark
from ricefactor.approvals.models import Policy, Status
from ricefactor.artifacts import amending
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import record, recording_refusals
from ricefactor.challenges.challenging import Record
from ricefactor.challenges.evidence import NAME
from ricefactor.challenges.models import Challenge, ChallengerFinding
from ricefactor.checks.actions import deciding
from ricefactor.checks.evidence import kind_for
from ricefactor.lib.errors import Forbidden, NotFound, Refusal


def ask(actor: User, artifact: Artifact, digest: str) -> None:
    """Have the challenger's agent try this digest, even if it has before, or if the code is a stranger's."""
    with recording_refusals("challenger.ask", actor, subject=artifact):
        actor.require_reviewer("ask the challenger")
        with deciding(artifact, "challenge", digest):
            kind = kind_for(Challenge)
            if why_not := Record(artifact).why_no_call(Policy.of(artifact.repo), is_asked=True):
                raise Refusal("CHALLENGER_UNAVAILABLE", f"{why_not} An admin can change that in the policy.")
            if not artifact.revision.files:
                raise Refusal(
                    "NO_CHANGES", f"“{artifact}” changes no file, so there is nothing to challenge."
                )
            if any(each.is_active and (each.run_id or each.asked_by_id) for each in kind.stored(artifact)):
                raise Refusal("ALREADY_RUNNING", "The challenger is already at work on this revision.")
            kind.retire(artifact, NAME)
            kind.start(actor, Challenge.queued(artifact, NAME, asked_by=actor))
            summary = f"Asked the challenger about {artifact}"
            record("challenger.asked", actor, summary, subject=artifact, digest=artifact.digest)


def dismiss(actor: User, artifact: Artifact, digest: str, number: int, reason: str) -> None:
    """Close a finding that does not matter. It stays closed on later revisions."""
    with recording_refusals("finding.dismiss", actor, subject=artifact):
        actor.require_reviewer("dismiss a finding")
        reason = remark(reason, "reason")
        with deciding(artifact, "dismiss a finding of", digest):
            if gate.standing(artifact).bars(actor):
                raise Forbidden("You wrote this change, so another reviewer must dismiss its findings.")
            finding = _find(artifact, number)
            if not finding.is_open:
                raise Refusal("NOT_OPEN", f"This finding is already {finding.state}.")
            finding.state, finding.dismissed_by = ChallengerFinding.State.DISMISSED, actor
            finding.dismissal_reason = reason
            finding.save(update_fields=["state", "dismissed_by", "dismissal_reason"])
            artifact.news.filter(key=finding.news_key).update(is_retracted=True)
            artifact.move_to(Status(artifact.status))  # Its pull request's comment follows `updated_at`.
            record(
                "finding.dismissed",
                actor,
                f"Dismissed the finding “{storable(finding.claim, 200)}”: {reason}",
                subject=artifact,
                digest=artifact.digest,
                finding=finding.pk,
                test=finding.test,
                reason=reason,
            )


def add_test(actor: User, artifact: Artifact, digest: str, number: int) -> None:
    """Add a finding's test file to the change, as a revision in the reviewer's name."""
    with recording_refusals("finding.add_test", actor, subject=artifact):
        actor.require_reviewer("add a finding's test")
        finding = _find(artifact, number)
        if finding.state == ChallengerFinding.State.DISMISSED:
            raise Refusal("NOT_OPEN", "This finding was dismissed.")
    what = f"added the challenger's test {finding.test}"
    amending.add_file(actor, artifact, digest, finding.test, finding.source.encode(), what)


def _find(artifact: Artifact, number: int) -> ChallengerFinding:
    if (finding := Record(artifact).findings.filter(pk=number).first()) is None:
        raise NotFound(f"“{artifact}” has no finding {number}.")
    return finding
