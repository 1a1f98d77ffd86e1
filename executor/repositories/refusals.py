"""Reading what a remote says when it refuses a push."""

import re

#: How forges say that this account may push nothing to a branch. A protected branch can also refuse a
#: single commit, for a file that it changes or for being a merge, and those words are left out. The phrases
#: are whole, since a hook may quote a commit's title.
_ABOUT_THE_BRANCH = (
    # Gitea and GitLab
    r"not allowed to push (code )?to (protected branch|this project)",
    r"user permission denied for writing",
    # GitHub, with branch protection and with rulesets
    r"GH006: Protected branch update failed(?!.*merge commit)",
    r"changes must be made through (a pull request|the merge queue)",
    r"cannot update this protected ref",
    r"required status check.{0,200} (is|are) expected",
    r"permission to \S+ denied",
    # Git itself
    r"returned error: 403",
)


def refuses_every_push(words: str, branch: str) -> bool:
    """Return whether the remote's words show that it would refuse any commit for this branch."""
    named = rf"\b{re.escape(branch)}\W? is protected(?! from)"
    return bool(re.search("|".join([*_ABOUT_THE_BRANCH, named]), words, re.IGNORECASE))
