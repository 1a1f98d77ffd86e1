"""The demo's second repository: the same shop as a remote, with changes going through its merge queue."""

from pathlib import Path

from django.conf import settings

from executor.code import Edit
from executor.code.git import git, is_bare
from executor.repositories import remove_tree
from ricefactor.accounts.actions import find_user
from ricefactor.accounts.models import User
from ricefactor.approvals.actions import approve
from ricefactor.approvals.policy import save_policy
from ricefactor.artifacts.actions import Submission, submit
from ricefactor.demo import AGENT, add_tests, sample_root
from ricefactor.repos.actions import set_access
from ricefactor.repos.remotes import add_remote

NAME = "hillside-tea-team"
_CATALOG, _SHIPPING = "shop/catalog.py", "shop/shipping.py"
#: These are approved at once, so that the queue has something to show.
QUEUED = {
    "Say what the shop is": Edit("README.md", "A very small shop", "A very small tea shop"),
    "Say that shipping is in cents": Edit(
        _SHIPPING, "What delivery costs.", "What delivery costs, in cents."
    ),
    "Name the shipping threshold": Edit(
        _SHIPPING, "        return 0\n", "        return 0  # From FREE_FROM up.\n"
    ),
}
#: These change one file, and wait for one approval each.
WAITING = {
    "Describe the catalog": Edit(_CATALOG, "What the shop sells.", "The teas that the shop sells."),
    "Reword the Assam": Edit(_CATALOG, "Takes milk well.", "Good with milk."),
    "Reword the Oolong": Edit(_CATALOG, "with a long finish.", "with a long, warm finish."),
}


def create_team_demo(administrator: User) -> None:
    """Add it, unless it is there. It needs what `create_demo` makes."""
    origin = Path(settings.RICEFACTOR_HOME) / "demo" / f"{NAME}.git"
    if not is_bare(origin):
        remove_tree(draft := origin.with_suffix(".draft"))
        git(origin.parent, "clone", "--quiet", "--bare", "--no-local", str(sample_root()), str(draft))
        draft.rename(origin)
    repository, agent = add_remote(administrator, "", str(origin)), find_user(AGENT)
    if repository.proposals.exists():
        return
    set_access(administrator, repository, agent, allowed=True)
    save_policy(administrator, repository, apply_on_approval=True)
    add_tests(administrator, repository)
    for title, edit in (QUEUED | WAITING).items():
        artifact = submit(agent, repository, Submission(edits=[edit]), title)
        if title in QUEUED:
            approve(administrator, artifact, artifact.digest)
