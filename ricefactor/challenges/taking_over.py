"""A change that is proposed again keeps the findings that another proposal had for it."""

from django.db.models import Q

from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import record
from ricefactor.challenges.models import Challenge, ChallengerFinding

State = ChallengerFinding.State
_COPIED = (
    *("claim", "kind", "quote", "test", "source", "check_name", "names"),
    *("output", "output_before", "state", "digest"),
)


def findings_elsewhere(artifact: Artifact) -> list[ChallengerFinding]:
    """Return the findings that this proposal lacks, and that others had for the same change.

    One that a later revision fixed counts too, since this change may be the one without the fix.
    """
    digests = artifact.digests()
    faulted = Challenge.objects.filter(digest__in=digests, open_at_end__gt=0).values("artifact")
    of_change = Q(artifact__in=faulted) | (Q(digest__in=digests) & ~Q(state=State.FIXED))
    others = ChallengerFinding.objects.filter(of_change, artifact__repository=artifact.repo)
    if not (rows := list(others.exclude(artifact=artifact))):
        return []
    settled = {each.source for each in rows if each.state == State.DISMISSED}
    settled.update(ChallengerFinding.objects.filter(artifact=artifact).values_list("source", flat=True))
    rows.sort(key=lambda each: each.is_open)  # Of two with one test, the open one is kept.
    return list({each.source: each for each in rows if each.source not in settled}.values())


def take_over(challenge: Challenge) -> None:
    """Copy those findings to the challenge's proposal, where their tests will run again."""
    artifact = challenge.artifact
    for other in findings_elsewhere(artifact):
        values = {name: getattr(other, name) for name in _COPIED}
        finding = ChallengerFinding.objects.create(artifact=artifact, challenge=challenge, **values)
        record(
            "finding.taken_over",
            None,
            f"Finding taken over from {other.artifact}: {finding.claim}",
            subject=artifact,
            digest=challenge.digest,
            finding=finding.pk,
            original=other.pk,
            test=finding.test,
        )
