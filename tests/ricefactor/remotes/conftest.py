"""Here `repo` is a remote: the bare repository `origin`, which `colleague` pushes to directly."""

import shutil

import pytest

from executor.code.edits import Edit
from executor.code.port import ExecutionMode
from executor.sandbox import probe
from ricefactor.approvals.actions import approve
from ricefactor.approvals.policy import change_policy
from ricefactor.approvals.schemas import PolicySettings
from ricefactor.artifacts.actions import Submission, submit
from ricefactor.artifacts.running import start_run
from ricefactor.checks.models import Check
from ricefactor.landing.watching import keep_up_with
from ricefactor.repos.remotes import add_remote
from ricefactor.runs.dispatch import resume, run_inline
from ricefactor.runs.models import Run
from tests.support.repos import git
from tests.support.team import Clone, make_origin


@pytest.fixture
def origin(tmp_path):
    return make_origin(tmp_path)


@pytest.fixture
def repo(owner, origin):
    added = add_remote(owner, "greeter", f"file://{origin}")
    yield added
    shutil.rmtree(added.root, ignore_errors=True)


@pytest.fixture
def colleague(origin, tmp_path):
    return Clone(origin, tmp_path / "colleague")


@pytest.fixture
def clone(live_server, api, agent, repo, tmp_path):
    """The agent's clone, from us."""
    url = f"{live_server.url}/git/{repo.name}.git".replace("://", f"://anyone:{api(agent).token}@")
    return Clone(url, tmp_path / "clone")


@pytest.fixture
def edit(agent, repo):
    """Propose edits as the agent."""

    def edit(*edits, title="", **more):
        artifact = submit(agent, repo, Submission(edits=[Edit(**each) for each in edits], **more), title)
        artifact.refresh_from_db()
        return artifact

    return edit


@pytest.fixture
def policy(owner, repo):
    return lambda **settings: change_policy(owner, repo, PolicySettings(**settings))


@pytest.fixture
def check(repo):
    """Add a required check."""
    if not probe().available:
        pytest.skip(probe().reason)
    return lambda command: Check.objects.create(repository=repo, name="unit", command=command)


@pytest.fixture
def notice(repo):
    """Do what a worker does every few seconds, and read these rows again."""

    def notice(*rows):
        repo.refresh_from_db()
        keep_up_with(repo, patiently=False)
        for row in rows:
            row.refresh_from_db()

    return notice


@pytest.fixture
def enqueue(teammate):
    """Approve proposals and put them in the queue, which no run processes yet."""

    def enqueue(*artifacts):
        for artifact in artifacts:
            artifact.refresh_from_db()
            if artifact.status != "approved":
                approve(teammate, artifact, artifact.review_digest)
        run_inline(False)
        try:
            return [start_run(teammate, artifact, ExecutionMode.APPLY) for artifact in artifacts]
        finally:
            run_inline()

    return enqueue


def process_queue(*rows):
    resume(Run.objects.filter(kind="land"))
    for row in rows:
        row.refresh_from_db()


@pytest.fixture
def land(enqueue):
    """Approve proposals and land them together. Returns their runs."""

    def land(*artifacts):
        runs = enqueue(*artifacts)
        process_queue(*runs, *artifacts)
        return runs

    return land


def subjects(origin, branch="main"):
    """The branch's commits after its first, oldest first."""
    return git(origin, "log", "--reverse", "--format=%s", branch).splitlines()[1:]


def hook(origin, name, script):
    path = origin / "hooks" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path
