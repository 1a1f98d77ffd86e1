"""The demo's tasks, build, session and challenger. They really run, with a script in place of a model."""

from executor.browser import find_browser
from executor.sandbox import probe
from ricefactor.approvals.models import Policy
from ricefactor.approvals.policy import save_policy
from ricefactor.artifacts.actions import Submission
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.actions import LocalOptions, request_build
from ricefactor.builds.agents import add_agent
from ricefactor.builds.models import Agent
from ricefactor.demo.shop import CODER, HERE, SCRIPT, Shop
from ricefactor.sessions.models import Session
from ricefactor.sessions.trying import can_be_tried, try_app

RECIPE = "recipes/scripted-gift-wrap"
CHALLENGER = "demo-challenger"
#: The checks of this proposal pass, and it does not do what its description says.
CHALLENGED = "Give loyal customers free tins"
#: The script answers this task with a question.
QUESTIONED = "Add a returns policy"


def add_challenger(shop: Shop) -> None:
    """Add a scripted challenger, and a change in which it finds a fault."""
    if not probe().available or shop.has(CHALLENGED):
        return
    if not Agent.objects.filter(name=CHALLENGER).exists():
        add_agent(shop.administrator, CHALLENGER, "", command=SCRIPT, only_challenges=True)
    if not Policy.of(shop.repository).challenger:
        save_policy(shop.administrator, shop.repository, challenger=CHALLENGER)
    patch = (HERE / "proposals" / "loyalty.diff").read_bytes()
    words = "Ten tins earn one free tin, twenty earn two, and so on."
    shop.propose(CODER, CHALLENGED, Submission(patch=patch, description=words))


def start_work(shop: Shop) -> None:
    """Start a browser session, a task and a build, unless they are there or cannot be confined."""
    repository, administrator = shop.repository, shop.administrator
    if not probe().available:
        return
    changes = Artifact.objects.filter(repository=repository).order_by("created_at")
    waiting, walkthrough = next(filter(can_be_tried, changes), None), repository.walkthroughs.first()
    if (
        waiting
        and walkthrough
        and find_browser()
        and not Session.objects.filter(repository=repository).exists()
    ):
        try_app(administrator, waiting, waiting.digest, base=True, tour=walkthrough.plan["steps"])
    if not shop.has(QUESTIONED):
        shop.ask(QUESTIONED)
        request_build(administrator, repository, RECIPE, local=LocalOptions(SCRIPT))
