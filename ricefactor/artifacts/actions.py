"""Submitting artifacts, and submitting them again."""

import copy
import json
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from django.db import transaction

from executor.code import (
    Change,
    ConflictError,
    Diff,
    Edit,
    Envelope,
    Prepared,
    limits,
    load_envelope,
    looks_like_envelope,
    parse_envelope,
)
from executor.repositories import change_between
from executor.secret_scan import mask
from executor.text import name_some, storable
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.comments import MAX_REMARK
from ricefactor.approvals.gate import checks_of
from ricefactor.approvals.models import FINAL, REVIEWABLE, Proposal, Status
from ricefactor.approvals.rulebook import rules
from ricefactor.artifacts.commits import before_landing, commit_of, merge
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact, Revision
from ricefactor.artifacts.preparation import PreparationResult, prepare_at_once, settle_or_enqueue
from ricefactor.artifacts.terms import end_approvals_if_changed, terms_of
from ricefactor.audit.actions import record, recording_refusals
from ricefactor.lib.db import advisory_lock, find_by_id
from ricefactor.lib.errors import Invalid, NotFound, Refusal
from ricefactor.messaging import wakeups
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch_if_possible
from ricefactor.runs.models import Run
from ricefactor.web.bodies import LARGE_BYTES

_LONGEST_MODEL_NAME = 200


@dataclass(frozen=True)
class Submission:
    """What is proposed. Set exactly one of the first five."""

    #: A patch as it arrived, however mangled.
    patch: bytes | None = None
    #: An envelope, already parsed from JSON.
    envelope: object = None
    #: The bytes of a file, which may hold either.
    file: bytes | None = None
    #: A change that is known whole, such as a build's result or a push.
    change: Change | None = None
    edits: Sequence[Edit] | None = None
    #: Globs that a patch or change must stay within.
    files: Sequence[str] = field(default_factory=tuple)
    #: Whether a revision with no `files` drops the earlier globs. Otherwise it keeps them.
    frees_files: bool = False
    #: None leaves a revised artifact's as it is.
    description: str | None = None
    branch: str = ""
    #: The agent that wrote it at the submitter's request, as in a task.
    written_by: str = ""
    #: The model that wrote it. Empty leaves a revised artifact's as it is.
    model_name: str = ""
    #: What its maker, such as a build, wants reviewers to know.
    notes: Sequence[str] = ()
    flags: Sequence[str] = ()
    #: Fields of the revision that say where a remote's `change` comes from, such as `base`.
    origin: Mapping[str, Any] = field(default_factory=dict)


def find_artifact(user: User, identifier: object) -> Artifact:
    """The artifact with this id, or with this id in its submitted file, if the user may see it."""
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
        wakeups.wait_until(artifact.pk, has_settled, timeout)
        artifact.refresh_from_db()
    gate.refresh(artifact)
    return artifact


def require_not_followed(artifact: Artifact, verb: str) -> None:
    """Refuse to change a proposal that stands for someone else's pull request."""
    if artifact.is_followed:
        url = (artifact.pull_request or {})["url"]
        raise Refusal("FOLLOWED", f"Cannot {verb} “{artifact}” here. It follows {url}, so change it there.")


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
            author_email=actor.email,
            written_by=submission.written_by,
            model_name=_model_name(submission.model_name),
            type=envelope.artifact_type if envelope else "Diff",
            title=one_line(title),
            description=_description(submission.description or ""),
            branch=_branch(submission.branch),
            status=Status.PREPARING,
            reverts=reverts,
            external_id=storable(str(envelope.id), 200) if envelope and envelope.id else "",
        )
        if artifact.type in CHANGE_TYPES and not submission.origin:
            fetch_if_possible(repository)
        artifact.branch = artifact.branch or repository.branch  # The fetch may have found a new default.
        outcome = _annotated(prepare_at_once(artifact, revision, submission.change), submission)
    artifact.title = artifact.title or one_line(_default_title(artifact, envelope, outcome))
    with transaction.atomic():
        if reverts:  # Someone else may have asked for the same undo while this one was prepared.
            advisory_lock(f"undo {reverts.pk}")
            if waiting := _waiting_undo(reverts):
                return waiting
        with suppress(ValueError):
            advisory_lock(str(wanted := uuid.UUID(artifact.external_id)))
            if not Proposal.objects.filter(pk=wanted).exists():
                artifact.id = wanted
        artifact.save(force_insert=(Proposal,))
        revision.number = 1
        settle_or_enqueue(actor, artifact, revision, outcome)
    return artifact


def revise(actor: User, artifact: Artifact, submission: Submission, title: str = "") -> None:
    """Replace what an artifact proposes. Approvals end, unless the change and its terms are the same."""
    with recording_refusals("artifact.revise", actor, subject=artifact):
        require_not_followed(artifact, "revise")
        if actor != artifact.author:
            actor.require_reviewer("revise the proposals of others")
        revision, envelope = _draft(actor, submission)
        if (envelope.artifact_type if envelope else "Diff") != artifact.type:
            raise Invalid("TYPE_MISMATCH", f"A revision of this artifact must be a {artifact.type} too.")
        if not submission.frees_files:
            revision.declared = revision.declared or artifact.revision.declared
        if not submission.origin:
            revision.stacked_on = _still_stacked_on(artifact)
            fetch_if_possible(artifact.repo)
        _supersede(actor, artifact, revision, submission, title)


def describe(actor: User, artifact: Artifact, title: str | None, description: str | None) -> None:
    """Change what an artifact says of itself, which becomes its commit message. Its approvals end."""
    with recording_refusals("artifact.describe", actor, subject=artifact), transaction.atomic():
        require_not_followed(artifact, "describe")
        if actor != artifact.author:
            actor.require_reviewer("describe the proposals of others")
        artifact.lock()
        if artifact.status in FINAL:
            raise gate.refusal_for(artifact, "describe")
        gate.require_not_started(artifact)
        words: dict[str, Any] = {
            "title": one_line(title or "") or artifact.title,
            "description": artifact.description if description is None else _description(description),
        }
        before = terms_of(artifact, artifact.revision)
        artifact.move_to(Status(artifact.status), **words)
        record("artifact.described", actor, f"Described {artifact}", subject=artifact, **words)
        for gather in rules().described:
            gather(artifact)
        end_approvals_if_changed(actor, artifact, before, terms_of(artifact, artifact.revision))
        gate.reconsider(artifact)


def prepare_again(actor: User, artifact: Artifact) -> None:
    """Prepare a stale or invalid artifact against the files as they are now. It needs a new approval."""
    with recording_refusals("artifact.prepare", actor, subject=artifact):
        require_not_followed(artifact, "prepare")
        gate.refresh(artifact)
        if artifact.status not in (Status.STALE, Status.INVALID):
            raise Refusal(
                "NOT_STALE", f"“{artifact}” is {artifact.status}; there is nothing to prepare again."
            )
        old = artifact.revision
        kept = {name: getattr(old, name) for name in ("is_patch", "has_edits", "declared", "commit_authors")}
        new = Revision(author=actor, reprepared=True, source=bytes(old.source), **kept)
        new.merge_parents = old.merge_parents
        new.stacked_on = _still_stacked_on(artifact)
        fetch_if_possible(artifact.repo)
        change = _merged_again(artifact, new) or (None if old.source else old.change)
        _supersede(actor, artifact, new, Submission(change=change), "")


def _still_stacked_on(artifact: Artifact) -> Revision | None:
    parent = artifact.parent
    return parent.revision if parent and parent.status in REVIEWABLE else None


def _merged_again(artifact: Artifact, new: Revision) -> Change | None:
    """A remote's diff on the branch as it is now, if git can merge it. Otherwise its source is read again."""
    if artifact.type == "Diff" and artifact.revision.head:
        with suppress(ConflictError):
            remote = artifact.repo.remote()
            base = (
                commit_of(remote, new.stacked_on)
                if new.stacked_on
                else remote.position(artifact.branch).commit
            )
            return merge(remote, artifact, base).change
    return None


def undo(actor: User, artifact: Artifact) -> Artifact:
    """Propose the reverse of an applied change. It needs approval like any other."""
    with recording_refusals("artifact.undo", actor, subject=artifact):
        change = artifact.revision.change
        if artifact.status != Status.APPLIED:
            raise Refusal("NOT_APPLIED", f"Only an applied change can be undone; this is {artifact.status}.")
        if change is None:
            raise Refusal("NOT_APPLIED", f"“{artifact}” wrote no files here, so there is no diff to reverse.")
        if done := artifact.landed_undo():
            raise Refusal(
                "ALREADY_UNDONE",
                f"“{artifact}” has already been undone, by {str(done.pk)[:8]}. To bring it back, undo that.",
            )
        if waiting := _waiting_undo(artifact):
            return waiting
        reverse = Submission(change=change.reversed())
        if artifact.revision.head:  # It landed as a commit on a remote.
            fetch_if_possible(artifact.repo)
            artifact.refresh_from_db(fields=["branch", "rewound_at"])
            if artifact.rewound_at:
                raise Refusal(
                    "NOT_APPLIED", f"“{artifact}” is no longer on {artifact.branch}: it was removed."
                )
            reverse = replace(reverse, branch=artifact.branch)
            if artifact.repo.remote().has(artifact.commit):  # What landed is a merge, which may differ.
                landed = change_between(artifact.repo.root, before_landing(artifact), artifact.commit)
                reverse = replace(reverse, change=landed.reversed(), origin={"base": artifact.commit})
    return submit(actor, artifact.repo, reverse, f"Undo: {artifact}", artifact)


def _waiting_undo(artifact: Artifact) -> Artifact | None:
    return artifact.undos.filter(status__in=(*REVIEWABLE, Status.PREPARING)).first()


def _supersede(actor: User, artifact: Artifact, revision: Revision, sent: Submission, title: str) -> None:
    require_not_followed(artifact, "revise")
    artifact.repo.require_reachable()
    description = None if sent.description is None else _description(sent.description)
    draft = copy.copy(artifact)  # The artifact itself changes only once it is locked.
    draft.branch, draft.title = _branch(sent.branch) or artifact.branch, one_line(title) or artifact.title
    draft.written_by = sent.written_by or artifact.written_by
    is_same_agent = draft.written_by == artifact.written_by
    draft.model_name = _model_name(sent.model_name) or (artifact.model_name if is_same_agent else "")
    outcome = _annotated(prepare_at_once(draft, revision, sent.change), sent)
    with transaction.atomic():
        artifact.lock()
        if artifact.status in FINAL:
            raise gate.refusal_for(artifact, "revise")
        if artifact.current_id != draft.current_id:
            if revision.reprepared:
                raise Refusal("NOT_STALE", f"“{artifact}” has just been revised or prepared by someone else.")
            if revision.amendment:
                raise Refusal("DIGEST_MISMATCH", f"“{artifact}” has just been revised by someone else.")
            revision.same_as = []
        gate.recall(artifact, actor)
        before = terms_of(artifact, artifact.revision)
        artifact.branch, artifact.title = draft.branch, one_line(title) or artifact.title
        artifact.description = artifact.description if description is None else description
        if sent.written_by or sent.model_name:
            artifact.written_by, artifact.model_name = draft.written_by, draft.model_name
        end_approvals_if_changed(actor, artifact, before, terms_of(artifact, revision))
        revision.number = artifact.revision.number + 1
        settle_or_enqueue(actor, artifact, revision, outcome)


def prepare_whole(actor: User, artifact: Artifact, sent: Submission) -> tuple[Revision, PreparationResult]:
    """Return an unsaved revision for a submission's `change`, and what preparing it gives."""
    revision, _ = _draft(actor, sent)
    return revision, _annotated(prepare_at_once(artifact, revision, sent.change), sent)


def _annotated(outcome: PreparationResult, submission: Submission) -> PreparationResult:
    if isinstance(outcome, Prepared):
        return replace(
            outcome, notes=[*outcome.notes, *submission.notes], flags=[*outcome.flags, *submission.flags]
        )
    return outcome


def _draft(actor: User, submission: Submission) -> tuple[Revision, Envelope | None]:
    """An unsaved revision that holds the submission, and its envelope if it has one."""
    envelope, declared = None, [storable(glob) for glob in submission.files]
    patch = submission.patch
    if submission.change:  # The diff of a large one is made only if it turns out to be needed.
        patch = submission.change.diff if submission.change.size <= LARGE_BYTES else b""
    if submission.edits is not None:
        patch = json.dumps([asdict(edit) for edit in submission.edits]).encode()
        limits.enforce(len(patch), limits.MAX_DOCUMENT_BYTES, "bytes in the edits")
    elif submission.file is not None and looks_like_envelope(submission.file):
        envelope = load_envelope(submission.file)
    elif submission.file is not None:
        patch = submission.file
    elif patch is None:
        envelope = parse_envelope(submission.envelope)
    globs = [*declared, *(envelope.payload.files if envelope and isinstance(envelope.payload, Diff) else ())]
    limits.enforce(len(globs), limits.MAX_FILES, "declared files")
    limits.enforce(sum(map(len, globs)), limits.MAX_DECLARED_LENGTH, "characters in the declared files")
    if envelope is None:
        form = {"is_patch": True, "has_edits": submission.edits is not None, **submission.origin}
        form["written_by"] = submission.written_by
        return Revision(author=actor, source=patch or b"", declared=declared, **form), None
    if declared and not isinstance(envelope.payload, Diff):
        raise Invalid(
            "INVALID_REQUEST", f"files: only a patch declares files, not a {envelope.artifact_type}."
        )
    for requirement in rules().submission:
        requirement(envelope)
    source = json.dumps(envelope.to_dict()).encode()
    return Revision(author=actor, source=source, is_patch=False, declared=declared), envelope


def _default_title(artifact: Artifact, envelope: Envelope | None, outcome: object) -> str:
    named = (getattr(envelope.payload, key, None) for key in ("title", "goal", "target")) if envelope else ()
    paths = outcome.change.paths if isinstance(outcome, Prepared) else []
    verb = "Scaffold" if artifact.type == "ScaffoldPlan" else "Change"
    fallback = f"{verb} {name_some(paths, 1)}" if paths else summarize_plan(envelope)
    return next((text for text in named if isinstance(text, str) and text.strip()), fallback)


def one_line(title: str) -> str:
    """Return a title as it is stored."""
    return storable(" ".join(mask(title).split()), 300)


def summarize_plan(envelope: Envelope | None) -> str:
    """A title for a plan that has none, from the first thing that it lists."""
    payload = envelope.to_dict()["payload"] if envelope else {}
    kinds = {"files": "Scaffold", "tests": "Tests of", "operations": "Refactor"}
    for key, verb in kinds.items():
        if (items := payload.get(key)) and isinstance(items, list) and isinstance(items[0], dict):
            subject = next(filter(None, map(items[0].get, ("path", "target", "symbol", "from", "id"))), "")
            return f"{verb} {subject}" + (f" and {len(items) - 1} more" if len(items) > 1 else "")
    return f"Untitled {envelope.artifact_type if envelope else 'Diff'}"


def _description(text: str) -> str:
    if len(text) > MAX_REMARK:
        raise Invalid("LIMIT_EXCEEDED", f"description: at most {MAX_REMARK:,} characters are allowed.")
    return storable(mask(text).replace("\r\n", "\n").strip())


def _model_name(name: str) -> str:
    if not name.isprintable() or len(name) > _LONGEST_MODEL_NAME:
        advice = f"give a model's name, in one line of at most {_LONGEST_MODEL_NAME} characters"
        raise Invalid("INVALID_REQUEST", f"model: {advice}.")
    return storable(mask(name.strip()), _LONGEST_MODEL_NAME)


def _branch(name: str) -> str:
    if not name.isprintable() or len(name) > 255:
        raise Invalid("INVALID_REQUEST", "branch: give a branch's name, of at most 255 characters.")
    return name.strip().removeprefix("refs/heads/")
