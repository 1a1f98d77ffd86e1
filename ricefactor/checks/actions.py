"""Actions on a change's evidence: run it again, override a failure, or let it run with less protection."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.comments import MAX_REMARK
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.audit.actions import record, recording_refusals
from ricefactor.checks.evidence import queue_all
from ricefactor.checks.models import Baseline, Consent
from ricefactor.checks.results import gating_results
from ricefactor.lib.errors import Invalid, NotFound, Refusal
from ricefactor.messaging import wakeups


@contextmanager
def deciding(artifact: Artifact, verb: str, digest: str | None) -> Iterator[None]:
    """Lock the change, refuse unless it is open and as the person saw it, and ask the gate afterwards."""
    gate.refresh(artifact)
    with transaction.atomic():
        artifact.lock()
        if artifact.type not in CHANGE_TYPES:
            raise Refusal("NOT_A_CHANGE", f"A {artifact.type} changes no files, so it has no checks.")
        if artifact.status not in REVIEWABLE:
            raise gate.refusal_for(artifact, verb)
        if digest is not None and not artifact.has_contents(digest):
            raise Refusal("DIGEST_MISMATCH", f"“{artifact}” is not what you saw; review it as it is now.")
        gate.require_not_started(artifact)
        yield
        gate.reconsider(artifact)
        wakeups.announce(artifact.pk, wakeups.CHANGES)


def run_again(actor: User, artifact: Artifact) -> None:
    """Try the change again on the repository as it is now. Overrides of the old results lapse."""
    with recording_refusals("check.rerun", actor, subject=artifact), deciding(artifact, "check", None):
        if actor != artifact.author:
            actor.require_reviewer("run the checks of others again")
        Baseline.objects.filter(repository=artifact.repo).delete()
        queue_all(artifact, actor)
        record("check.rerun", actor, f"Checking again: {artifact}", subject=artifact, digest=artifact.digest)


def override(actor: User, artifact: Artifact, digest: str, name: str, reason: str) -> None:
    """Let this digest be approved although the required check `name` failed."""
    with recording_refusals("check.override", actor, subject=artifact):
        actor.require_admin("override a check")
        if not 0 < len(reason.strip()) <= MAX_REMARK:
            raise Invalid("INVALID_REQUEST", f"reason: say why, in at most {MAX_REMARK:,} characters.")
        with deciding(artifact, "override a check of", digest):
            results = gating_results(artifact)[::-1]  # Where two share a name, the kind listed first wins.
            named = {each.name: each for each in results} | {each.label: each for each in results}
            if (result := named.get(name)) is None:
                raise NotFound(f"“{artifact}” has no check named {storable(name, 100)}.")
            if not result.blocks:
                raise Refusal("NOT_BLOCKING", f"The check “{name}” has no failure that blocks approval.")
            result.overridden_by, result.override_reason = actor, storable(reason.strip())
            result.save(update_fields=["overridden_by", "override_reason"])
            what = f"check {name}, which did not run," if result.why_not_run else f"failed check {name}"
            summary = f"Overrode the {what} of {artifact}: {result.override_reason}"
            record("check.overridden", actor, summary, subject=artifact, digest=digest, check=name,
                   reason=result.override_reason)  # fmt: skip


def allow(actor: User, artifact: Artifact, digest: str, kind: Consent.Kind) -> None:
    """Having read this digest, let its code run with less protection, and try it again that way."""
    with recording_refusals("check.allow", actor, subject=artifact):
        actor.require_reviewer(f"let unapproved code {kind.label}")
        with deciding(artifact, "check", digest):
            artifact.consents.create(digest=artifact.digest, kind=kind, user=actor)
            if kind == Consent.Kind.SETUP:  # For a stranger's commit, this is vouching.
                artifact.revision.is_untrusted = False
                artifact.revision.save(update_fields=["is_untrusted"])
            queue_all(artifact, actor)
            summary = f"Let {artifact} {kind.label}"
            record("check.allowed", actor, summary, subject=artifact, digest=digest, kind=kind.value)
