"""The commits that a pushed merge brings into a branch's history."""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from executor import processes
from executor.code.git import git_command, git_environment, git_text
from executor.secret_scan import ScanError, find_secrets

_SCAN_SECONDS = 20
_SCANNED_CHARACTERS = 16 * 1024 * 1024
# Pull requests are opened from these branches, which hold changes that have not landed.
_OUR_BRANCHES = "refs/heads/rice-factor/"


@dataclass(frozen=True)
class Ancestry:
    """How the commits of a push relate to those of the remote."""

    #: The commits of the remote that were merged. They become parents of the commit that lands.
    parents: list[str]
    #: Those, and all else that they bring into the branch's history.
    kept: set[str]
    #: Merged commits that the remote does not have. They are squashed, like the push's own commits.
    unpublished: set[str]
    #: Commits that the remote has, but that were built on and not merged. They are squashed too.
    built_on: set[str]
    #: The merge commits that only bring the push up to date with its branch.
    updates: set[str]


def published_tips(clone: Path) -> list[str]:
    """Return what the remote's branches and tags point at, as of the clone's last fetch."""
    listed = git_text(clone, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags")
    return [
        line.rpartition(" ")[2] for line in listed.split("\n") if line and not line.startswith(_OUR_BRANCHES)
    ]


def history(root: Path, tips: Iterable[str], known: Iterable[str], *options: str) -> dict[str, list[str]]:
    """Map each commit that `tips` have and `known` lack to its parents, newest first."""
    asked = "".join([*(f"{tip}\n" for tip in tips), *(f"^{commit}\n" for commit in known)])
    listed = git_text(
        root, "rev-list", "--parents", "--topo-order", *options, "--stdin", input=asked.encode()
    )
    return {commit: parents for commit, *parents in map(str.split, listed.splitlines())}


def ancestry_of(root: Path, commit: str, known: Sequence[str], published: Sequence[str]) -> Ancestry:
    """Sort out the commits that `commit` adds to the `known` ones, given the remote's `published` tips."""
    added, new = history(root, [commit], known), history(root, [commit], [*known, *published])
    line = history(root, [commit], known, "--first-parent")
    merges = {each: [side for side in added[each][1:] if side in added] for each in line if added[each][1:]}
    sides = [side for merged in merges.values() for side in merged]
    merged = history(root, sides, known) if sides else {}
    kept = merged.keys() - new.keys()
    older = {parent for each in kept for parent in merged[each]}
    return Ancestry(
        parents=sorted(kept - older),
        kept=kept,
        unpublished=merged.keys() - kept - line.keys(),
        built_on=line.keys() - new.keys() - kept,
        updates={each for each, brought in merges.items() if not brought},
    )


def secrets_in_history(root: Path, tips: Sequence[str], known: str) -> list[tuple[str, str]]:
    """Return a commit and a kind for each secret that these commits add or mention. Raises ScanError."""
    deadline = time.monotonic() + _SCAN_SECONDS
    # Each line of a message is indented, so that none can pass for the start of a commit or a removed line.
    form = "--format=commit %H%n%w(0,2,2)%an <%ae>%n%B"
    options = ("--cc", "--root", "--unified=0", "--text", "--no-textconv", "--no-ext-diff", "--no-color")
    result = processes.run(
        git_command(root, "log", "--no-show-signature", form, *options, *tips, "--not", known, "--"),
        env=git_environment({}),
        timeout=_SCAN_SECONDS,
        max_output=_SCANNED_CHARACTERS,
    )
    if not result.ok or result.truncated:
        raise ScanError("they are too large to read")
    parts, found = re.split(r"(?m)^commit ([0-9a-f]{40,64})$", result.stdout), []
    for commit, text in zip(parts[1::2], parts[2::2], strict=True):
        if (left := deadline - time.monotonic()) <= 0:
            raise ScanError("it took too long")
        added = "\n".join(re.findall(r"(?m)^[ +]{1,2}(.*)", text)).replace("\0", " ")
        found += [(commit, secret.kind) for secret in find_secrets(added.encode(errors="replace"), left)]
    return list(dict.fromkeys(found))
