"""What the queue needs from a target, and the steps that all targets share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property

from django.db import transaction

from executor.code import CommitInfo
from executor.code.git import Position
from executor.repositories import Codebase
from ricefactor.approvals import gate
from ricefactor.approvals.models import Policy
from ricefactor.artifacts.commits import Merged
from ricefactor.artifacts.models import LANDING_QUEUE, Artifact
from ricefactor.landing.actions import record_success
from ricefactor.landing.models import Landing, State
from ricefactor.lib.defusing import defused
from ricefactor.lib.errors import Refusal
from ricefactor.repos.clones import require_intact_clone
from ricefactor.repos.models import Repository
from ricefactor.runs.models import Run


class QueueChanged(Exception):
    """A landing or its approval has changed since the round began, so the round must start again."""


@dataclass(frozen=True)
class Entry:
    """A landing in a batch, merged on top of the entries before it."""

    landing: Landing
    merged: Merged
    approvers: list[str]
    #: An admin's override lets it land although a required check fails.
    skips_a_check: bool = False
    #: It has checks or is a refactor, so that time passes between its merge and its delivery.
    takes_time: bool = False

    @property
    def commit_info(self) -> CommitInfo:
        """The message, trailers, authors and merged parents of its commit."""
        return commit_info_of(self.merged, self.approvers)


def commit_info_of(merged: Merged, approvers: Sequence[str]) -> CommitInfo:
    """Return the message, trailers, authors and merged parents of a change's commit."""
    artifact = merged.artifact
    # In a folder, a person's own change is committed as the user that git is set up with there.
    is_named = artifact.revision.head or artifact.written_by
    author, *co_authors = artifact.authors_of(artifact.revision) if is_named else [""]
    if artifact.revision.number > 1:
        co_authors += [each for each in artifact.editors() if each not in (author, *co_authors)]
    credits = {
        "Proposed-by": artifact.author_name,
        "Requested-by": str(artifact.requested_by or ""),
        "Rice-Factor-Model": defused(artifact.model_name, visibly=True),  # An agent may have chosen it.
        "Rice-Factor-Artifact": str(artifact.pk),
    }
    trailers = {name: value for name, value in credits.items() if value}
    message = f"{artifact.title}\n\n{artifact.description}"
    return CommitInfo(message, approvers, trailers, author, co_authors, merged.parents)


class Target(ABC):
    """One way to deliver changes to a repository. An instance serves one round of the queue."""

    #: The most changes that are checked and delivered together.
    batch_size = 1
    #: What to try if the remote refuses every push.
    advice_on_refusal = ""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository

    @cached_property
    def policy(self) -> Policy:
        """The repository's policy, which is read once."""
        return Policy.of(self.repository)

    @cached_property
    def codebase(self) -> Codebase:
        """The repository's files."""
        return self.policy.codebase()

    @abstractmethod
    def open(self, user: str) -> AbstractContextManager[None]:
        """Bring the repository up to date for a round. `user` names the caller to others who must wait."""

    @abstractmethod
    def tip(self, branch: str) -> Position:
        """Return where a change for the branch would go, or refuse if the branch cannot take one."""

    def begin(self, landing: Landing) -> None:  # noqa: B027
        """Look at a landing whose turn has come, before it is merged. May refuse, or raise `QueueChanged`."""

    @abstractmethod
    def merge(self, artifact: Artifact, onto: str | None = None) -> Merged:
        """Merge the change with a commit or tree; by default, with what it would land on now."""

    def trial_merges(self) -> AbstractContextManager[None]:
        """Return a context for merges that nothing will be built on, so that they leave nothing on disk."""
        return nullcontext()

    @abstractmethod
    def has_moved(self, artifact: Artifact) -> bool:
        """Return whether the files under the change may differ from those that it was last merged with."""

    @abstractmethod
    def store_merge(self, merged: Merged) -> None:
        """Store a clean merge on its locked artifact, so that reviewers and the gate see its effect."""

    @abstractmethod
    def deliver(self, tip: Position, batch: Sequence[Entry]) -> None:
        """Call `claim`, hand the batch to the repository, and record what has landed."""

    def rehearse(self, entry: Entry) -> None:  # noqa: B027
        """For a dry run, refuse what `deliver` is known to refuse, without delivering anything."""

    @abstractmethod
    def has_landed(self, landing: Landing) -> str | None:
        """Return an interrupted delivery's commit ("" if it made none), or None if it did not arrive."""

    def recover(self, landings: Iterable[Landing]) -> None:
        """Record those of the interrupted deliveries that arrived, and let the others wait again."""
        for landing in landings:
            if (commit := self.has_landed(landing)) is None:
                self.release(landing)
            else:
                approvers = landing.commits.get(commit) or gate.standing(landing.artifact).approvers
                record_success(landing, commit, approvers)

    def release(self, landing: Landing) -> None:
        """Let a landing that is no longer being delivered be cancelled again."""
        pushing = Run.objects.filter(queue=LANDING_QUEUE, status=Run.Status.RUNNING)
        pushing.filter(pk=landing.run_id).update(status=Run.Status.QUEUED)

    @transaction.atomic(savepoint=False)
    def claim(self, batch: Sequence[Entry], commits: Sequence[str] = ()) -> None:
        """Look at the batch one last time before it is delivered. Raises `QueueChanged` if it differs.

        The commits are stored first, so that after a crash the remote can be asked whether they arrived.
        """
        require_intact_clone()
        for entry in sorted(batch, key=lambda entry: entry.merged.artifact.pk):
            entry.merged.artifact.lock()
        for number, entry in enumerate(batch):
            landing = entry.landing
            run = Run.objects.select_for_update(no_key=True).get(pk=landing.run_id)
            is_ours = run.is_active and (run.status, run.attempts) == (
                landing.run.status,
                landing.run.attempts,
            )
            if not is_ours or run.cancel_requested or not self._is_approved_as_before(entry):
                raise QueueChanged
            if commits:
                landing.refresh_from_db(fields=["commits"])
                landing.move_to(
                    State.DELIVERING, commits={**landing.commits, commits[number]: entry.approvers}
                )

    def _is_approved_as_before(self, entry: Entry) -> bool:
        if entry.landing.commit_only:
            return True
        try:
            now = gate.require_approved(Artifact.of_run(entry.landing.run), entry.landing.digest)
        except Refusal:
            return False
        return (now.approvers, now.policy.landing) == (entry.approvers, self.policy.landing)
