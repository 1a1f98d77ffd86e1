"""What `rice-factor doctor` says about the registered repositories."""

import shlex
from collections.abc import Iterator

from django.conf import settings

from executor.code import CommitInfo, ExecutorError
from executor.repositories import merge_commit, scratch_commit
from ricefactor.lib.errors import Refusal
from ricefactor.lib.findings import Finding
from ricefactor.repos.duplicates import original_of
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch


def findings() -> Iterator[Finding]:
    """One for each remote, each duplicate, and each working tree that this machine should have and lacks."""
    for repository in Repository.objects.all():
        name = f"Repository {repository}"
        if first := original_of(repository):
            detail = f"It is the same repository as {first}, so nothing lands through it."
            fix = "Keep the one whose policy you want, and remove the other: `rice-factor repo remove NAME`."
            yield Finding(name, False, detail, fix, required=True)
        elif repository.is_remote:
            yield _remote(name, repository)
        elif not (settings.REDIS_URL or repository.is_local):
            move = f"rice-factor repo move {shlex.quote(repository.name)} PATH"
            fix = f"Put it back, or say where it is: `{move}`."
            yield Finding(name, False, f"{repository.path} is not a git repository.", fix)


def _remote(name: str, repository: Repository) -> Finding:
    """Fetches, merges and signs a commit, as a landing does. It pushes nothing."""
    try:
        fetch(repository)
        remote = repository.remote()
        tip = remote.position().commit
        tree = merge_commit(remote.root, scratch_commit(remote.root, tip, tip), tip, repository.branch)
        remote.commit(tip, [(tree, CommitInfo("A trial"))])
    except (ExecutorError, Refusal) as error:
        return Finding(name, False, str(error), "See docs/remotes.md.", required=True)
    return Finding(name, True, f"{repository.url} can be read; {repository.branch} is at {tip[:12]}.")
