"""Landing by writing into a folder, one change at a time.

The applier's journal outlives the write until the database has recorded it. So after a crash at any point,
the journal says whether the change landed.
"""

import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from executor.code import (
    Change,
    ExecutorError,
    Prepared,
    RepositoryBusyError,
    StaleChangeError,
    apply as applier,
    finish,
    has_journal,
    repository_lock,
)
from executor.code.audit import save_diff
from executor.code.git import Position, is_busy, position
from executor.repositories import merge_change
from executor.text import name_some
from ricefactor.approvals.models import Status
from ricefactor.artifacts.commits import Merged
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.artifacts.running import EXECUTORS
from ricefactor.audit.actions import record
from ricefactor.landing.actions import record_success
from ricefactor.landing.models import Landing, State
from ricefactor.landing.requirements import approved_change
from ricefactor.landing.targets.base import Entry, Target
from ricefactor.repos.models import Repository

logger = logging.getLogger(__name__)

#: Seconds to wait for the folder's lock. Its holder may be running required checks.
_LOCK_SECONDS = 3600


class Folder(Target):
    """Takes the files as they stand, so its positions and merges name no commit or tree."""

    _journal: applier.Recovered | None = None

    @contextmanager
    def open(self, user: str, timeout: float = _LOCK_SECONDS) -> Iterator[None]:
        """Lock the folder, and finish or undo the write that a crash has interrupted, if any."""
        root = self.repository.root
        with repository_lock(root, user, timeout=timeout):
            self._journal = journal = applier.recover(root)
            if journal:
                self._audit_recovery(journal)
                self.recover(_unrecorded(journal))
                finish(root, journal.apply_id)
            yield

    def tip(self, branch: str) -> Position:
        self.codebase.position(branch)  # Refuses while another branch is checked out.
        return Position(branch, "")

    def merge(self, artifact: Artifact, onto: str | None = None) -> Merged:
        change = approved_change(artifact)
        if changed := change.stale_paths(self.repository.root):
            if not self.policy.keeps_approvals:
                raise StaleChangeError(f"{name_some(changed)} changed")
            with self.codebase.read("") as files:
                current = {path: files.read(path) for path in change.paths}
                change = merge_change(change, current, artifact.branch or "the folder", files)
        return Merged(artifact, "", "", change)

    def has_moved(self, artifact: Artifact) -> bool:
        root, change = self.repository.require_local(), artifact.revision.change
        if not change or not change.stale_paths(root):
            return False
        # Another branch's files say nothing about it, and what an apply or a checkout writes is not final.
        is_on_branch = artifact.branch in ("", position(root).branch)
        return is_on_branch and not has_journal(root) and not is_busy(root)

    def store_merge(self, merged: Merged) -> None:
        """Make the merge a new revision, on which the earlier decisions stand."""
        artifact, old = merged.artifact, merged.artifact.revision
        if merged.change == old.change:
            return
        kept = {
            name: getattr(old, name) for name in ("author", "source", "is_patch", "has_edits", "declared")
        }
        new = Revision(artifact=artifact, number=old.number + 1, reprepared=True, merged=True, **kept)
        new.take(Prepared(merged.change, old.repairs, old.notes, old.flags, old.tree))
        new.base, new.same_as = self.codebase.position().commit, artifact.digests()
        new.save()
        artifact.move_to(Status(artifact.status), current=new, digest=new.digest)
        summary = f"Merged {artifact} with newer files; its decisions stand"
        record("artifact.merged", None, summary, subject=artifact, digest=new.digest, was=old.digest)

    def deliver(self, tip: Position, batch: Sequence[Entry]) -> None:
        [entry] = batch
        landing, change = entry.landing, entry.merged.change
        commit = entry.commit_info if landing.makes_commit else None
        self.claim(batch)
        self._save_diff(landing, change)
        with self.codebase.read("") as files:
            applied = applier.apply_change(
                files,
                change,
                apply_id=str(landing.run_id),
                commit=commit,
                log=landing.log,
                branch=tip.branch,
                written=landing.commit_only,
            )
        record_success(landing, applied.commit or "", entry.approvers)
        finish(self.repository.root, str(landing.run_id))

    def rehearse(self, entry: Entry) -> None:
        landing, change = entry.landing, entry.merged.change
        with self.codebase.read("") as files:
            applier.check_applicable(files, change, commit=landing.makes_commit, branch=landing.branch)
        self._save_diff(landing, change)

    def has_landed(self, landing: Landing) -> str | None:
        journal, artifact = self._journal, landing.artifact
        if not (journal and journal.landed and journal.apply_id == str(landing.run_id)):
            return None
        landing.log("Recovered after an interruption: the change had landed whole.", "WARN")
        if landing.digest in artifact.digests() and artifact.revision.change:
            self._save_diff(landing, artifact.revision.change)
        return journal.commit or ""

    def _is_approved_as_before(self, entry: Entry) -> bool:
        # Nobody can decide on a change whose run has started. Its approval can still expire, or lose out to
        # a new policy, so the gate is asked again unless this round has asked it only a moment ago.
        return not entry.takes_time or super()._is_approved_as_before(entry)

    def _audit_recovery(self, journal: applier.Recovered) -> None:
        if not journal.landed or journal.conflicts:
            outcome = "had landed" if journal.landed else "was rolled back"
            edited = f"; left as edited since: {', '.join(journal.conflicts)}" if journal.conflicts else ""
            summary = f"An interrupted apply {outcome}{edited}"
            record("apply.recovered", None, summary, subject=self.repository, run=journal.apply_id)

    def _save_diff(self, landing: Landing, change: Change) -> None:
        """Keep the diff in the folder's audit directory, and name that file in the run."""
        if self.repository.mirror_audit:
            run, root = landing.run, self.repository.root
            executor = EXECUTORS[landing.artifact.type].removesuffix("_executor")
            name = f"{run.created_at:%Y%m%d_%H%M%S}_{executor}_{run.pk.hex[:8]}"
            run.diffs = [str(save_diff(root, name, change.diff).relative_to(root))]


def _unrecorded(journal: applier.Recovered) -> list[Landing]:
    """Return the journal's landing, unless it is recorded as landed. Its run may have been cancelled."""
    with suppress(ValueError):  # An apply through the library has no run, and its id is no UUID.
        return list(Landing.objects.filter(run=uuid.UUID(journal.apply_id)).exclude(state=State.LANDED))
    return []


def recover_repositories() -> None:
    """Recover every interrupted write on this machine, without waiting for its run to be tried again."""
    for repository in Repository.objects.all():
        try:
            if repository.is_local and has_journal(repository.root):
                with Folder(repository).open("recovery", timeout=0):
                    pass
        except RepositoryBusyError:
            pass  # The write is still under way.
        except (ExecutorError, OSError) as error:  # This folder's landings will refuse; the others need not.
            logger.warning("%s cannot be checked for an interrupted apply: %s", repository, error)
