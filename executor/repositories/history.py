"""Questions about a branch's history."""

from functools import lru_cache
from pathlib import Path

from executor.code.git import git_text


@lru_cache(maxsize=64)
def missing_from(root: Path, tip: str, commits: tuple[str, ...]) -> frozenset[str]:
    """Return those of `commits` that are not in the history of `tip`, even if the clone never had them."""
    listed = "".join(f"{commit}\n" for commit in commits)
    stored = git_text(root, "cat-file", "--batch-check=%(objectname)", input=listed.encode()).splitlines()
    asked = f"{listed}^{tip}\n".encode()
    outside = git_text(root, "rev-list", "--ignore-missing", "--stdin", input=asked).splitlines()
    return frozenset(commits) - (set(stored) - set(outside))
