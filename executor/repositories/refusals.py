"""Reading what a remote says when it refuses a push."""

import re

#: How forges say that this account may push nothing to a branch. A protected branch can also refuse a
#: single commit, for a file that it changes or for being a merge, and those words are left out.
_ABOUT_THE_BRANCH = (
    r"protected branch(?!.*merge commit)",
    r"through a (pull|merge) request",
    r"permission to \S+ denied",
    r"returned error: 403",
)


def refuses_every_push(words: str, branch: str) -> bool:
    """Return whether the remote's words show that it would refuse any commit for this branch."""
    named = rf"\b{re.escape(branch)}\W? is protected(?! from)"
    return bool(re.search("|".join([*_ABOUT_THE_BRANCH, named]), words, re.IGNORECASE))
