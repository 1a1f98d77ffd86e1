"""The three ways in which a change reaches its repository: a push, a pull request and a folder."""

from ricefactor.approvals.models import Policy
from ricefactor.landing.targets.base import Target
from ricefactor.landing.targets.folder import Folder
from ricefactor.landing.targets.pull_request import PullRequests
from ricefactor.landing.targets.push import Push
from ricefactor.repos.models import Repository


def target_for(repository: Repository) -> Target:
    """Return the repository's target, under its policy as that is now."""
    if not repository.is_remote:
        return Folder(repository)
    policy = Policy.of(repository)
    target = (PullRequests if policy.landing == Policy.Landing.PULL_REQUEST else Push)(repository)
    target.policy = policy
    return target
