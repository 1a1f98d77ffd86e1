"""A remote's proposals as commits in this machine's clone, and merged with their branch.

The database holds all that it takes to rebuild a revision's commit, so no machine depends on another's disk.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from executor.code import Change, CommitInfo, ConflictError, make_commit, write_tree
from executor.code.git import git, git_text
from executor.repositories import Remote, change_between, merge_commit, scratch_commit
from ricefactor.approvals.models import FINAL, Status
from ricefactor.artifacts.merges import parents_to_add, require_published
from ricefactor.artifacts.models import Artifact, Revision


@dataclass(frozen=True)
class Merged:
    """A proposal on top of a commit or a tree."""

    artifact: Artifact
    onto: str
    tree: str
    change: Change
    #: The commits that it merges and that the branch lacks. They become parents of its commit.
    parents: Sequence[str] = ()


def record_commit(remote: Remote, revision: Revision, title: str) -> None:
    """Give a prepared revision its commit. One that was pushed as a single commit keeps that."""
    assert revision.change is not None
    tree = write_tree(remote.root, revision.base, revision.change.after)
    pushed = bytes(revision.commit_object or b"")
    parents = "".join(f"parent {each}\n" for each in (revision.base, *revision.merge_parents))
    if not pushed.startswith(f"tree {tree}\n{parents}author ".encode()):
        author = revision.artifact.authors_of(revision)[0]
        info = CommitInfo(title, author=author, merge_parents=revision.merge_parents)
        made = make_commit(remote.root, tree, revision.base, info)
        revision.commit_object = git(remote.root, "cat-file", "commit", made)
    revision.head = _store(remote, revision)


def commit_of(remote: Remote, revision: Revision) -> str:
    """The revision's commit, which is in the clone afterwards."""
    if not remote.has(revision.head):
        if revision.stacked_on:
            commit_of(remote, revision.stacked_on)
        elif not remote.has(revision.base):
            remote.fetch()
        if not remote.has(revision.base) or revision.change is None:
            raise ConflictError(
                f"Its base, {revision.base[:12]}, is no longer in the remote. Prepare it again."
            )
        require_published(remote, revision)
        write_tree(remote.root, revision.base, revision.change.after)
        _store(remote, revision)
    return revision.head


def merge(remote: Remote, artifact: Artifact, onto: str) -> Merged:
    """The artifact's own change, on top of `onto`. Raises ConflictError."""
    revision = artifact.revision
    commit, parents = commit_of(remote, revision), parents_to_add(remote, revision, artifact.branch)
    if onto == revision.base and revision.change:
        return Merged(artifact, onto, remote.fingerprint(commit), revision.change, parents)
    tree = merge_commit(remote.root, commit, onto, artifact.branch)
    return Merged(artifact, onto, tree, change_between(remote.root, onto, tree), parents)


def stack_base(remote: Remote, artifact: Artifact, tip: str) -> str:
    """Return the commit that the change would land on: `tip`, plus the open changes it is stacked on."""
    parent = artifact.parent
    if parent is None or parent.status == Status.APPLIED:
        return tip
    if parent.status in FINAL or not parent.revision.head:
        raise ConflictError(
            f"It is stacked on “{parent}”, which is {parent.status}. Make it again without that."
        )
    below = stack_base(remote, parent, tip)
    return (
        parent.revision.head
        if below == parent.revision.base and commit_of(remote, parent.revision)
        else scratch_commit(remote.root, merge(remote, parent, below).tree, below)
    )


def _store(remote: Remote, revision: Revision) -> str:
    stored = bytes(revision.commit_object or b"")
    return git_text(remote.root, "hash-object", "-t", "commit", "-w", "--stdin", input=stored)
