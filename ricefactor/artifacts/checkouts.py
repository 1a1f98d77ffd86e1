"""Relating another checkout to the repository that its changes are proposed for."""

from pathlib import Path

from executor.code.errors import GitApplyError
from executor.code.git import git

_SEARCHED_COMMITS = 1000


def fork_point(checkout: Path, root: Path) -> str | None:
    """The newest commit of `checkout` that the branch at `root` also has; None if they share none.

    Comparing with it takes in what was committed in the checkout, as well as what was not.
    """
    try:
        theirs = git(checkout, "rev-list", f"--max-count={_SEARCHED_COMMITS}", "HEAD").split()
        ours = set(git(root, "rev-list", f"--max-count={_SEARCHED_COMMITS * 100}", "HEAD").split())
    except GitApplyError:  # One of them has no commits.
        return None
    return next((commit.decode() for commit in theirs if commit in ours), None)
