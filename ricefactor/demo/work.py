"""The demo's task, build, session and challenger. They really run, with a script in place of a model."""

import shlex
import sys

from executor.browser import find_browser
from executor.sandbox import probe
from ricefactor.accounts.actions import find_user
from ricefactor.accounts.models import User
from ricefactor.approvals.models import Policy
from ricefactor.approvals.policy import save_policy
from ricefactor.artifacts.actions import Submission, submit
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.actions import LocalOptions, request_build
from ricefactor.builds.agents import add_agent
from ricefactor.builds.models import Agent, Build
from ricefactor.builds.tasking import request_task
from ricefactor.demo import AGENT, HERE, sample_root
from ricefactor.repos.actions import repository_at
from ricefactor.sessions.models import Session
from ricefactor.sessions.trying import can_be_tried, try_app

RECIPE = "recipes/scripted-gift-wrap"
CHALLENGER = "demo-challenger"
#: The checks of this proposal pass, and it does not do what its description says.
CHALLENGED = "Give loyal customers free tins"
_SCRIPT = shlex.join([sys.executable, "-I", "-S", str(HERE / "scripted.py")])


def create_challenger_demo(administrator: User) -> None:
    """Add a scripted challenger, and a change in which it finds a fault. Call `create_demo` first."""
    repository = repository_at(administrator, sample_root())
    if not probe().available or repository.proposals.filter(title=CHALLENGED).exists():
        return
    if not Agent.objects.filter(name=CHALLENGER).exists():
        add_agent(administrator, CHALLENGER, "", command=_SCRIPT, only_challenges=True)
    if not Policy.of(repository).challenger:
        save_policy(administrator, repository, challenger=CHALLENGER)
    patch = (HERE / "proposals" / "loyalty.diff").read_bytes()
    words = "Ten tins earn one free tin, twenty earn two, and so on."
    submit(find_user(AGENT), repository, Submission(patch=patch, description=words), CHALLENGED)


def create_work_demo(administrator: User) -> None:
    """Start them, unless they are there or cannot be confined. It needs what `create_demo` makes."""
    repository = repository_at(administrator, sample_root())
    waiting = next(
        filter(can_be_tried, Artifact.objects.filter(repository=repository).order_by("created_at")), None
    )
    walkthrough = repository.walkthroughs.first()
    if (
        probe().available
        and find_browser()
        and waiting
        and walkthrough
        and not Session.objects.filter(repository=repository).exists()
    ):
        try_app(administrator, waiting, waiting.digest, base=True, tour=walkthrough.plan["steps"])
    if probe().available and not Build.objects.filter(repository=repository).exists():
        local = LocalOptions(_SCRIPT)
        request_task(administrator, repository, "Say how to run the tests (scripted agent)", local=local)
        if (repository.root / RECIPE).is_dir():
            request_build(administrator, repository, RECIPE, local=local)
