"""The demo's task, build and session. They really run, in the sandbox, with a script in place of a model."""

import shlex
import sys

from executor.browser import find_browser
from executor.sandbox import probe
from ricefactor.accounts.models import User
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.actions import LocalOptions, request_build
from ricefactor.builds.models import Build
from ricefactor.builds.tasking import request_task
from ricefactor.demo import HERE, sample_root
from ricefactor.repos.actions import repository_at
from ricefactor.sessions.models import Session
from ricefactor.sessions.trying import can_be_tried, try_app

RECIPE = "recipes/scripted-gift-wrap"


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
        local = LocalOptions(shlex.join([sys.executable, "-I", "-S", str(HERE / "scripted.py")]))
        request_task(administrator, repository, "Say how to run the tests (scripted agent)", local=local)
        if (repository.root / RECIPE).is_dir():
            request_build(administrator, repository, RECIPE, local=local)
