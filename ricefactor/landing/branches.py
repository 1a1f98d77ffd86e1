"""What the team does to a remote's branches: replacing the default one, and removing what has landed."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone

from executor.repositories import missing_from
from ricefactor.approvals import gate
from ricefactor.approvals.models import FINAL, Status
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry
from ricefactor.landing.actions import take_out
from ricefactor.landing.watchers import start_watcher
from ricefactor.repos.clones import repeat_if_clone_is_lost, require_intact_clone
from ricefactor.repos.models import Repository, fetched
from ricefactor.repos.remotes import fetch

#: This many of a repository's latest landed changes are looked for on their branches.
_WATCHED = 1000
#: For this long after a landing, its remote is fetched every `_IDLE_SECONDS` even if no proposal is open.
_LATELY = timedelta(days=7)
_IDLE_SECONDS = 60


def watch_idle_remotes() -> None:
    """Fetch the remotes on which something has lately landed, so that a force-push does not go unseen."""
    landed = Artifact.objects.filter(status=Status.APPLIED, updated_at__gt=timezone.now() - _LATELY)
    for repository in Repository.objects.exclude(url="").filter(pk__in=landed.values("repository")):
        start_watcher(repository, _IDLE_SECONDS, fetch)


@receiver(fetched)
def follow_branches(repository: Repository, **_: Any) -> None:
    """Bring the database in line with the branches that a fetch has just shown."""

    def follow() -> None:
        branches = repository.remote().branches()
        _follow_default_branch(repository, branches)
        _follow_rewinds(repository, branches)

    repeat_if_clone_is_lost(repository, follow)


def _follow_default_branch(repository: Repository, branches: dict[str, str]) -> None:
    """Take the remote's new default branch if the old one is gone. A branch that an admin chose stays."""
    if repository.branch not in branches:
        repository.refresh_from_db(fields=["branch", "follows_default"])  # Another process may have followed.
    old, remote = repository.branch, repository.remote()
    row = Repository.objects.filter(pk=repository.pk, branch=old)
    if old in branches:
        if repository.follows_default is None:
            repository.follows_default = remote.default_branch() == old
            row.update(follows_default=repository.follows_default)
    elif repository.follows_default is not False and (new := remote.default_branch()) in branches:
        with transaction.atomic():
            if row.update(branch=new, follows_default=True):
                _move_changes(repository, old, new)
        repository.refresh_from_db(fields=["branch", "follows_default"])


def _move_changes(repository: Repository, old: str, new: str) -> None:
    """Point the old branch's changes at the new one. An approval covers the branch, so approvals end."""
    why = f"The remote's default branch is now {new}, and {old} is gone."
    changes = Artifact.objects.filter(repository=repository, branch=old)
    for artifact in changes.exclude(status__in=FINAL).filter(type__in=CHANGE_TYPES).order_by("pk"):
        artifact.lock()
        if artifact.status not in FINAL:
            take_out(artifact, "BRANCH_REPLACED", f"{why} Approve it again to land it on {new}.")
            artifact.move_to(Status(artifact.status), branch=new, merged_on="")
            gate.change_terms(artifact, None, why)
            gate.reconsider(artifact)
    changes.update(branch=new)
    record("branch.replaced", None, why, subject=repository, old=old, new=new)


def _follow_rewinds(repository: Repository, branches: dict[str, str]) -> None:
    """Mark the landed changes whose commits have left their branch, and unmark those that are back."""
    applied = Artifact.objects.filter(repository=repository, status=Status.APPLIED).exclude(commit="")
    landed = list(applied.order_by("-updated_at").values_list("branch", "commit", "rewound_at")[:_WATCHED])
    by_branch: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for branch, commit, rewound_at in landed:
        by_branch[branch][commit] = rewound_at is not None

    def differences(branch: str, tip: str | None) -> tuple[set[str], set[str]]:
        """Return the commits that have left the branch, and those that are back. A deleted one has none."""
        if tip is None:
            return set(), set()
        marked = {commit for commit, is_marked in by_branch[branch].items() if is_marked}
        missing = set(missing_from(repository.root, tip, tuple(by_branch[branch])))
        return missing - marked, marked - missing

    for branch in by_branch:
        if any(differences(branch, branches.get(branch))):
            # A change may have landed just after the fetch, so only a later fetch can show that it is gone.
            repository.remote().fetch()
            tip = repository.remote().branches(branch).get(branch)
            gone, back = differences(branch, tip)
            require_intact_clone()
            with transaction.atomic():
                for artifact in applied.filter(branch=branch, commit__in=gone | back).order_by("pk"):
                    _mark(artifact, artifact.commit in gone, tip)


def _mark(artifact: Artifact, is_gone: bool, tip: str | None) -> None:
    artifact.lock()
    if is_gone == (artifact.rewound_at is not None):
        return
    artifact.move_to(Status.APPLIED, rewound_at=timezone.now() if is_gone else None)
    facts: dict[str, Any] = {"branch": artifact.branch, "commit": artifact.commit, "tip": tip}
    if is_gone:
        summary = f"{artifact.branch} was rewound or rewritten, and no longer has the commit of {artifact}"
        record("branch.rewound", None, summary, subject=artifact, status=AuditEntry.Status.FAILURE, **facts)
    else:
        summary = f"{artifact.branch} has the commit of {artifact} again"
        record("branch.restored", None, summary, subject=artifact, **facts)
