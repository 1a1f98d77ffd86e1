"""The refs under refs/proposals in this machine's clone, from which people fetch proposals."""

import fcntl
import re
from collections.abc import Collection
from contextlib import suppress

from django.db.models import Q

from executor.code import ConflictError, GitApplyError
from executor.code.git import git, git_text
from executor.repositories import Remote
from ricefactor.approvals.models import FINAL
from ricefactor.artifacts.commits import commit_of
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.repos.models import Repository

_PREFIX = "refs/proposals/"
_NAMED = re.compile(rb"ref-prefix refs/proposals/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
#: The most closed proposals that one fetch can name.
_MOST_NAMED = 100


def proposals_named_in(request: bytes) -> list[str]:
    """Return the ids of the proposals whose refs a git client asks for by name."""
    return [found.decode() for found in _NAMED.findall(request)[:_MOST_NAMED]]


def offer_proposals(repository: Repository, named: Collection[str] = ()) -> None:
    """Keep a ref for each open proposal and for those `named`, and point HEAD at the default branch.

    Its lock is not the one that a fetch holds, so with a clone it never waits for the remote.
    """
    remote, branch = repository.remote(), f"refs/heads/{repository.branch}"
    changes = Artifact.objects.filter(repository=repository).exclude(current__head="")
    rows = changes.filter(Q(pk__in=named) | ~Q(status__in=FINAL))
    # Without GIT_DIR, git would take a half-deleted clone for a folder of some repository above it.
    env = {"GIT_DIR": str(remote.root)}
    if not remote.is_cloned:
        remote.fetch_missing()
    with (remote.root / "proposals-turn").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        form = "--format=%(refname) %(objectname) %(HEAD)"
        listed = git_text(remote.root, "for-each-ref", form, _PREFIX, branch, env=env).splitlines()
        if not any(line.endswith("*") for line in listed):
            git(remote.root, "symbolic-ref", "HEAD", branch, env=env)
        unused = dict(line.split()[:2] for line in listed if line.startswith(_PREFIX))
        updates = [
            f"update {_PREFIX}{pk} {head}\n"
            for pk, revision, head in rows.values_list("pk", "current", "current__head")
            if unused.pop(f"{_PREFIX}{pk}", None) != head and _rebuild(remote, revision)
        ]
        if updates:
            git(remote.root, "update-ref", "--stdin", input="".join(updates).encode(), env=env)
        if unused:
            deletions = "".join(f"delete {name}\n" for name in unused)
            with suppress(GitApplyError):  # A fetch may be packing the refs. The next request deletes them.
                git(remote.root, "update-ref", "--stdin", input=deletions.encode(), env=env)


def _rebuild(remote: Remote, revision_id: int) -> bool:
    """Put the revision's commit into the clone. Return False if its base is not there."""
    try:
        commit_of(remote, Revision.objects.get(pk=revision_id), may_fetch=False)
    except ConflictError:
        return False
    return True
