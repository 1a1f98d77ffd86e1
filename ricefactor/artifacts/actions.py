"""Submitting artifacts, and submitting them again."""

import json
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from django.db import transaction

from executor.code import limits
from executor.code.artifacts import Diff, Envelope, load_envelope, looks_like_envelope, parse_envelope
from executor.code.change import Change, Prepared
from ricefactor import live
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import FINAL, REVIEWABLE, Proposal, Status
from ricefactor.approvals.policy import checks_of
from ricefactor.artifacts import signals
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.artifacts.preparation import prepare_at_once, settle_or_enqueue
from ricefactor.artifacts.staleness import refresh_staleness
from ricefactor.audit.actions import recording_refusals
from ricefactor.db import find_by_id, find_exactly, take_turns
from ricefactor.errors import Invalid, NotFound, Refusal
from ricefactor.repos.models import Repository
from ricefactor.runs.models import Run
from ricefactor.text import storable


@dataclass(frozen=True)
class Submission:
    """What is proposed. Set exactly one of the first four."""

    #: A patch as it arrived, however mangled.
    patch: bytes | None = None
    #: An envelope, already parsed from JSON.
    envelope: object = None
    #: The bytes of a file, which may hold either.
    file: bytes | None = None
    #: A change that the product made itself, such as a build's result.
    change: Change | None = None
    #: Globs that a patch or change must stay within.
    files: Sequence[str] = field(default_factory=tuple)


def find_artifact(user: User, identifier: object) -> Artifact:
    """The artifact with this id, or with this id in its submitted file, if the user may see it."""
    artifact = find_exactly(Artifact, identifier)
    if artifact and artifact.loaded().repo.is_visible_to(user):
        return artifact
    rows = Artifact.objects.visible_to(user).select_related("repository", "author", "current")
    try:
        return find_by_id(rows, identifier, "artifact")
    except NotFound:
        named = rows.filter(external_id=storable(str(identifier))).exclude(external_id="")
        # Anyone can reuse such an id, so the newest must not silently stand in for another that is open.
        if len(still_open := named.filter(status__in=(*REVIEWABLE, Status.PREPARING))[:10]) > 1:
            choices = ", ".join(str(artifact.pk) for artifact in still_open)
            raise Invalid(
                "AMBIGUOUS_ID", f"Several open artifacts have that id; name one: {choices}."
            ) from None
        if found := next(iter(still_open), None) or named.order_by("-created_at").first():
            return found
        raise


def await_artifact(artifact: Artifact, timeout: float) -> Artifact:
    """The artifact once it is prepared and checked, or after `timeout` seconds. It may turn out stale."""

    def is_busy() -> bool:
        checking = (check.status in Run.ACTIVE for check in checks_of(artifact))
        return artifact.status == Status.PREPARING or (artifact.status in REVIEWABLE and any(checking))

    def has_settled() -> bool:
        artifact.refresh_from_db()
        return not is_busy()

    if timeout and is_busy():
        live.wait_until(artifact.pk, has_settled, timeout)
        artifact.refresh_from_db()
    refresh_staleness(artifact)
    return artifact


def submit(
    actor: User,
    repository: Repository,
    submission: Submission,
    title: str = "",
    reverts: Artifact | None = None,
) -> Artifact:
    """Propose something. A patch that cannot be used is kept too, as an invalid artifact that says why."""
    with recording_refusals("artifact.submit", actor, repository=repository):
        repository.require_reachable()
        revision, envelope = _draft(actor, submission)
    artifact = Artifact(
        repository=repository,
        author=actor,
        type=envelope.artifact_type if envelope else "Diff",
        status=Status.PREPARING,
        reverts=reverts,
        external_id=storable(str(envelope.id), 200) if envelope and envelope.id else "",
    )
    outcome = prepare_at_once(artifact, revision, submission.change)
    artifact.title = _one_line(title) or _one_line(_default_title(artifact, envelope, outcome))
    with transaction.atomic():
        with suppress(ValueError):
            take_turns(str(wanted := uuid.UUID(artifact.external_id)))
            if not Proposal.objects.filter(pk=wanted).exists():
                artifact.id = wanted
        artifact.save(force_insert=(Proposal,))
        revision.number = 1
        settle_or_enqueue(actor, artifact, revision, outcome)
    return artifact


def revise(actor: User, artifact: Artifact, submission: Submission, title: str = "") -> None:
    """Replace what an artifact proposes. Decisions on earlier revisions stop counting."""
    with recording_refusals("artifact.revise", actor, subject=artifact):
        if actor != artifact.author:
            actor.require_reviewer("revise the proposals of others")
        revision, envelope = _draft(actor, submission)
        if (envelope.artifact_type if envelope else "Diff") != artifact.type:
            raise Invalid("TYPE_MISMATCH", f"A revision of this artifact must be a {artifact.type} too.")
        revision.declared = revision.declared or artifact.revision.declared
        _supersede(actor, artifact, revision, submission.change, title)


def prepare_again(actor: User, artifact: Artifact) -> None:
    """Prepare a stale or invalid artifact against the files as they are now. It needs a new approval."""
    with recording_refusals("artifact.prepare", actor, subject=artifact):
        refresh_staleness(artifact)
        if artifact.status not in (Status.STALE, Status.INVALID):
            raise Refusal(
                "NOT_STALE", f"“{artifact}” is {artifact.status}; there is nothing to prepare again."
            )
        old = artifact.revision
        new = Revision(
            author=actor,
            reprepared=True,
            source=bytes(old.source),
            is_patch=old.is_patch,
            declared=old.declared,
        )
        _supersede(actor, artifact, new, None, "")


def undo(actor: User, artifact: Artifact) -> Artifact:
    """Propose the reverse of an applied change. It needs approval like any other."""
    with recording_refusals("artifact.undo", actor, subject=artifact):
        change = artifact.revision.change
        if artifact.status != Status.APPLIED:
            raise Refusal("NOT_APPLIED", f"Only an applied change can be undone; this is {artifact.status}.")
        if change is None:
            raise Refusal("NOT_APPLIED", f"“{artifact}” wrote no files here, so there is no diff to reverse.")
    return submit(actor, artifact.repo, Submission(change=change.reversed()), f"Undo: {artifact}", artifact)


def _supersede(actor: User, artifact: Artifact, revision: Revision, made: Change | None, title: str) -> None:
    artifact.repo.require_reachable()
    outcome, replaced = prepare_at_once(artifact, revision, made), artifact.current_id
    with transaction.atomic():
        artifact.lock()
        if artifact.status in FINAL:
            raise gate.refusal_for(artifact, "revise")
        if revision.reprepared and artifact.current_id != replaced:
            raise Refusal("NOT_STALE", f"“{artifact}” has just been revised or prepared by someone else.")
        gate.require_not_started(artifact)
        gate.void_decisions(artifact)
        artifact.title = _one_line(title) or artifact.title
        revision.number = artifact.revision.number + 1
        settle_or_enqueue(actor, artifact, revision, outcome)


def _draft(actor: User, submission: Submission) -> tuple[Revision, Envelope | None]:
    """An unsaved revision that holds the submission, and its envelope if it has one."""
    envelope, declared = None, [storable(glob) for glob in submission.files]
    patch = submission.change.diff if submission.change else submission.patch
    if submission.file is not None and looks_like_envelope(submission.file):
        envelope = load_envelope(submission.file)
    elif submission.file is not None:
        patch = submission.file
    elif patch is None:
        envelope = parse_envelope(submission.envelope)
    globs = [*declared, *(envelope.payload.files if envelope and isinstance(envelope.payload, Diff) else ())]
    limits.enforce(len(globs), limits.MAX_FILES, "declared files")
    limits.enforce(sum(map(len, globs)), limits.MAX_DECLARED_LENGTH, "characters in the declared files")
    if envelope is None:
        return Revision(author=actor, source=patch or b"", is_patch=True, declared=declared), None
    if declared and not isinstance(envelope.payload, Diff):
        raise Invalid(
            "INVALID_REQUEST", f"files: only a patch declares files, not a {envelope.artifact_type}."
        )
    signals.validating.send(Artifact, envelope=envelope)
    source = json.dumps(envelope.to_dict()).encode()
    return Revision(author=actor, source=source, is_patch=False, declared=declared), envelope


def _default_title(artifact: Artifact, envelope: Envelope | None, outcome: object) -> str:
    named = (getattr(envelope.payload, key, None) for key in ("title", "goal", "target")) if envelope else ()
    paths = outcome.change.paths if isinstance(outcome, Prepared) else []
    more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
    verb = "Scaffold" if artifact.type == "ScaffoldPlan" else "Change"
    fallback = f"{verb} {paths[0]}{more}" if paths else f"Untitled {artifact.type}"
    return next((text for text in named if isinstance(text, str) and text.strip()), fallback)


def _one_line(title: str) -> str:
    return storable(" ".join(title.split()), 300)
