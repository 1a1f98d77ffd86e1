"""Proposals that merge another branch: what their reviewers are told, and what must still hold to land."""

from collections.abc import Sequence
from dataclasses import replace

from executor.code import ConflictError, Prepared
from executor.code.git import git
from executor.repositories import Ancestry, Remote, history, published_tips, secrets_in_history
from executor.secret_scan import UNEXAMINED, ScanError
from executor.text import counted
from ricefactor.artifacts.models import Revision

#: The start of a note about commits that will not be in the branch's history.
SQUASHED = "Squashed:"


def require_published(remote: Remote, revision: Revision, *, may_fetch: bool = True) -> None:
    """Refuse a merge of commits that have left the remote, since landing it would publish them again."""
    if may_fetch and not all(map(remote.has, revision.merge_parents)):
        remote.fetch_missing()
    for parent in revision.merge_parents:
        if not remote.has(parent) or history(remote.root, [parent], published_tips(remote.root), "-1"):
            raise ConflictError(
                f"It merges {parent[:12]}, which is no longer on a branch or a tag of the remote. "
                "Restore that branch and prepare it again, or push a new merge."
            )


def parents_to_add(remote: Remote, revision: Revision, branch: str) -> list[str]:
    """Return the commits that the revision merges and the branch still lacks. Raises ConflictError."""
    require_published(remote, revision)
    return [
        each for each in revision.merge_parents if not remote.contains(remote.position(branch).commit, each)
    ]


def unlisted_commits(remote: Remote, revision: Revision, onto: Sequence[str]) -> list[str]:
    """Return the commits that the merge would add to the history of `onto`, but that its notes do not list.

    Those were in its base, and have left the branch since, as after a force-push.
    """
    listed = history(remote.root, revision.merge_parents, [revision.base])
    return [each for each in history(remote.root, revision.merge_parents, onto) if each not in listed]


def with_merged_commits(remote: Remote, revision: Revision, prepared: Prepared) -> Prepared:
    """Flag a merge, list the commits that come along with it, and look for secrets. Raises ConflictError."""
    require_published(remote, revision)
    parents, flags = revision.merge_parents, ["merge_commit"]
    listing = ("log", "-z", "--no-show-signature", "--encoding=UTF-8", "--format=%h %s (%an)")
    listed = git(remote.root, *listing, *parents, "--not", revision.base, "--").decode(errors="replace")
    commits = [" ".join(line.split())[:200] for line in listed.split("\0")[:-1]]
    heading = (
        f"It lands as a merge commit of {', '.join(parent[:12] for parent in parents)}, which adds "
        f"{counted(len(commits), 'commit')} to the branch's history. Files change only as the diff shows, "
        "and git will take the rest of these commits as merged too. Squashing it would lose that history."
    )
    notes = ["\n".join([heading, *commits])]
    try:
        for commit, kind in secrets_in_history(remote.root, parents, revision.base):
            flags.append("secret")
            notes.append(f"The merged commit {commit[:12]} holds a secret ({kind}).")
    except ScanError as error:
        flags.append(UNEXAMINED)
        notes.append(f"The merged commits were not examined for secrets: {error}")
    return replace(
        prepared, flags=list(dict.fromkeys([*prepared.flags, *flags])), notes=[*prepared.notes, *notes]
    )


def squash_notes(ancestry: Ancestry, branch: str) -> list[str]:
    """Return notes about the commits that a pusher may expect in the branch's history, and will not find."""
    notes = []
    if ancestry.unpublished:
        notes.append(
            f"{SQUASHED} it merges {counted(len(ancestry.unpublished), 'commit')} that the remote does not "
            f"have. The changes land, but git will not know of that merge on {branch}. To keep the "
            "ancestry, publish the merged branch on the remote first."
        )
    if ancestry.built_on:
        notes.append(
            f"{SQUASHED} it has {counted(len(ancestry.built_on), 'commit')} from another branch or a tag of "
            f"the remote. The changes land, but git will not know of that ancestry on {branch}. To keep it, "
            f"start from {branch} and use `git merge --no-ff`."
        )
    return notes
