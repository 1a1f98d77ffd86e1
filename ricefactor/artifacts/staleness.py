"""Noticing that the files under a prepared change have moved on, and keeping it if it still merges."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import transaction
from django.db.models import QuerySet

from executor.code import (
    AlreadyAppliedError,
    ConflictError,
    ExecutorError,
    LimitExceededError,
    Prepared,
    StaleChangeError,
    has_journal,
    name_some,
)
from executor.code.git import is_busy, position
from executor.code.prepare import prepare_change
from executor.repositories import RemoteError, merge_change
from executor.text import storable, storable_json
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE, Decision, Policy, Status
from ricefactor.approvals.rulebook import kind_of
from ricefactor.artifacts.commits import Merged, ground_of, merge
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact, Revision
from ricefactor.audit.actions import record
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import claim_fetch, fetch
from ricefactor.repos.worker_calls import at_working_tree
from ricefactor.runs.dispatch import is_inline

#: The periodic sweep looks at this many of a working tree's newest; older ones are checked when opened.
_SWEPT = 100
#: How often a remote is fetched while proposals wait for it.
FETCH_SECONDS = 4


def refresh_staleness(artifact: Artifact) -> None:
    """Mark the artifact stale if it no longer fits. What is out of reach is left; an apply would say so."""
    if artifact.status not in REVIEWABLE or artifact.type not in CHANGE_TYPES:
        return
    with suppress(OSError, ExecutorError, Refusal):
        if artifact.repo.is_remote:
            # Workers keep fetching, so a request need wait for the remote only when none does.
            if claim_fetch(artifact.repo, 0.5 if is_inline() else 3 * FETCH_SECONDS):
                fetch(artifact.repo)
                follow_remote(artifact.repo)
                artifact.refresh_from_db()
        elif _follow_working_tree(artifact.repo, artifact):
            artifact.refresh_from_db()


@transaction.atomic
def mark_stale(artifact: Artifact, why: str, code: str = "STALE") -> None:
    """Take a reviewable artifact out of review, along with its approvals. Objections stay."""
    artifact.lock()
    if artifact.status in REVIEWABLE:
        artifact.move_to(Status.STALE, stale_code=code, stale_reason=storable(why, 20_000))
        gate.void_decisions(artifact, Decision.Verdict.APPROVE)
        record("artifact.stale", None, f"{artifact} went stale: {why}", subject=artifact, code=code)
        kind_of(artifact).sent_back(artifact)


def sweep_for_stale() -> None:
    """Keep the inbox truthful about edits made outside the product."""
    for repository in Repository.objects.all():
        if repository.is_local:
            for artifact in _open_changes(repository).order_by("-created_at")[:_SWEPT].iterator(10):
                refresh_staleness(artifact)


def _open_changes(repository: Repository) -> QuerySet[Artifact]:
    """The changes that are under review or approved, without the texts that only readers need."""
    waiting = Artifact.objects.filter(repository=repository, status__in=REVIEWABLE, type__in=CHANGE_TYPES)
    return waiting.select_related("current", "repository").defer("current__source", "current__diff")


def follow_remote(repository: Repository) -> None:
    """Merge each open change with its branch as the clone has it, unless that was done already."""
    policy, branches = Policy.of(repository), repository.remote().branches()
    for artifact in _open_changes(repository).defer("current__packed_change").order_by("created_at"):
        with suppress(RemoteError):
            follow_branch(policy, artifact, branches.get(artifact.branch))


def follow_branch(policy: Policy, artifact: Artifact, tip: str | None) -> None:
    """Note what the change touches once it is merged with `tip`, or mark it stale."""
    parent, digest = artifact.parent, artifact.digest
    seen = f"{tip} {parent.revision.head} {parent.status}" if parent else str(tip)
    if artifact.merged_on == seen or artifact.status not in REVIEWABLE or artifact.has_started():
        return  # The queue looks after what is in it.
    try:
        if tip is None:
            raise StaleChangeError(f"The remote no longer has the branch {artifact.branch}.")
        remote = artifact.repo.remote()
        merged = merge(remote, artifact, ground_of(remote, artifact, tip))
        require_still_fitting(policy, merged)
    except (ConflictError, StaleChangeError, AlreadyAppliedError, LimitExceededError) as error:
        with _unchanged(artifact, digest) as unchanged:
            if unchanged:
                mark_stale(artifact, str(error), error.code)
        return
    with _unchanged(artifact, digest) as unchanged:
        if unchanged:
            note_merge(merged, seen)


def require_still_fitting(policy: Policy, merged: Merged) -> None:
    """Refuse a merge that leaves nothing to do, or that the policy wants reviewed again."""
    reviewed = merged.artifact.revision.change
    if reviewed and reviewed.files and not merged.change.files:
        raise AlreadyAppliedError(f"{merged.artifact.branch} already holds this change.")
    if reviewed and not policy.keeps_approvals and merged.change.before != reviewed.before:
        changed = [path for path, state in reviewed.before.items() if merged.change.before.get(path) != state]
        raise StaleChangeError(f"{name_some(changed or merged.change.paths)} changed")


def note_merge(merged: Merged, seen: str = "") -> None:
    """Have the gate weigh the paths that the locked artifact touches after this merge."""
    artifact, paths = merged.artifact, storable_json(merged.change.paths)
    is_new = not set(paths) <= set(artifact.revision.files) or not set(artifact.merged_paths) <= set(paths)
    artifact.merged_on, artifact.merged_paths = seen, paths
    artifact.save(update_fields=["merged_on", "merged_paths"])
    if is_new:
        gate.reconsider(artifact)


@at_working_tree
def _follow_working_tree(repository: Repository, artifact: Artifact) -> bool:
    """Whether a file that the change touches has moved on, and the artifact with it."""
    root, digest, change = repository.require_local(), artifact.digest, artifact.revision.change
    if not change or not change.stale_paths(root):
        return False
    # Another branch's files say nothing about it, and what an apply or a checkout writes is not yet final.
    if artifact.branch not in ("", position(root).branch) or has_journal(root) or is_busy(root):
        return False
    if not (changed := change.stale_paths(root)):
        return False
    with _unchanged(artifact, digest) as unchanged:
        if unchanged:
            catch_up(artifact, changed)
    return True


def catch_up(artifact: Artifact, changed: list[str]) -> None:
    """Merge a locked artifact with its working tree as a new revision if policy allows, or mark it stale."""
    old, policy = artifact.revision, Policy.of(artifact.repo)
    if not policy.keeps_approvals or old.change is None:
        mark_stale(artifact, f"{', '.join(changed[:10])} changed")
        return
    codebase = policy.codebase()
    try:
        with codebase.read("") as source:
            current = {path: source.read(path) for path in old.change.paths}
            prepared = prepare_change(
                source, merge_change(old.change, current, artifact.branch or "the folder"), old.declared
            )
    except ExecutorError as error:
        mark_stale(artifact, str(error), error.code)
        return
    kept = {name: getattr(old, name) for name in ("author", "source", "is_patch", "has_edits", "declared")}
    new = Revision(artifact=artifact, number=old.number + 1, reprepared=True, merged=True, **kept)
    new.take(Prepared(prepared.change, old.repairs, old.notes, old.flags, old.tree))
    new.base, new.same_as = codebase.position().commit, artifact.digests()
    new.save()
    artifact.move_to(Status(artifact.status), current=new, digest=new.digest)
    summary = f"Merged {artifact} with newer files; its decisions stand"
    record("artifact.merged", None, summary, subject=artifact, digest=new.digest, was=old.digest)


@contextmanager
def _unchanged(artifact: Artifact, digest: str) -> Iterator[bool]:
    """Locks the artifact, and says whether it is still the one that was looked at."""
    revision = artifact.current_id
    with transaction.atomic():
        artifact.lock()
        yield (artifact.digest, artifact.current_id) == (digest, revision) and not artifact.has_started()
