"""Relating another checkout to the repository that its changes are proposed for."""

import os
from pathlib import Path

from executor.code import Change, GitApplyError, NoChangesError, change_from_worktree
from executor.code.git import Position, common_dir, git, git_dir, is_repository
from ricefactor.lib.errors import Invalid

_SEARCHED_COMMITS = 1000


def work_in(checkout: Path, base: str | None) -> Change:
    """Return all that was changed in `checkout` since `base`, by default its HEAD. Refuses if nothing was."""
    change = change_from_worktree(checkout, base)
    if not change.files:
        raise NoChangesError(f"Nothing was changed in {checkout}.")
    return change


def original_of(checkout: Path) -> Path:
    """The working tree that `checkout` is a linked worktree or a local clone of."""
    if common_dir(checkout) != git_dir(checkout):
        source = common_dir(checkout)
    else:
        source = checkout / os.fsdecode(git(checkout, "config", "--default=", "remote.origin.url")).strip()
    source = source.parent if source.name == ".git" else source
    if source == checkout or not is_repository(source):
        raise Invalid("NO_TARGET", f"Say with --repo which repository the work in {checkout} is for.")
    return source


def fork_point(checkout: Path, root: Path, at: Position) -> str | None:
    """The newest commit of `checkout` that the branch at `root` also has; None if they share none.

    Comparing with it takes in what was committed in the checkout, as well as what was not.
    """
    try:
        theirs = git(checkout, "rev-list", f"--max-count={_SEARCHED_COMMITS}", "HEAD").split()
        ours = set(
            git(root, "rev-list", f"--max-count={_SEARCHED_COMMITS * 100}", at.commit or "HEAD").split()
        )
        # The checkout may have pulled commits of that branch which `root` has yet to.
        pulled = f"--remotes=*/{at.branch}"
        ours |= set(git(checkout, "rev-list", f"--max-count={_SEARCHED_COMMITS}", pulled).split())
    except GitApplyError:  # One of them has no commits.
        return None
    return next((commit.decode() for commit in theirs if commit in ours), None)
