"""One of everything that a route can name, all in one repository and all made by the agent."""

import io
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone
from PIL import Image

from executor.code.change import Change
from executor.code.files import FileState
from executor.forges import Account
from ricefactor.accounts import actions as accounts
from ricefactor.accounts.tokens import create_token
from ricefactor.approvals.policy import change_policy
from ricefactor.approvals.schemas import PolicySettings
from ricefactor.artifacts.actions import Submission, submit
from ricefactor.builds.actions import request_build
from ricefactor.builds.agents import add_agent
from ricefactor.builds.own_keys import save_key
from ricefactor.challenges.models import ChallengerFinding
from ricefactor.checks.models import Check, Comparison, Walkthrough
from ricefactor.forges.accounts import account_for
from ricefactor.messaging import wakeups
from ricefactor.repos.remotes import add_remote
from ricefactor.runs.models import Run
from ricefactor.screenshots.models import Screenshot
from ricefactor.sessions.actions import open_session
from ricefactor.sessions.schemas import SessionIn
from tests.support.repos import PATCH, git

#: Appears in everything that an outsider must not see.
SECRET = "classified"
PLAN = {"hosts": ["127.0.0.1:9"], "steps": [{"action": "GET_DOM", "parameters": {}}]}


@contextmanager
def undone():
    """Roll back what a request does. Nothing commits, so no run starts and no browser opens."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def picture():
    data = io.BytesIO()
    Image.new("RGB", (40, 20), "white").save(data, "PNG")
    return data.getvalue()


def stored(name):
    return default_storage.save(name, ContentFile(picture()))


def last_segment(link):
    return link.rstrip("/").rsplit("/", 1)[1]


@pytest.fixture
def world(owner, agent, teammate, repo, propose, settings, tmp_path, monkeypatch):
    """The values that fill in the routes' parameters."""
    # Work that is never committed never starts, so there is no point in waiting for it.
    monkeypatch.setattr(wakeups, "wait_until", lambda topic, done, timeout: done())
    settings.MEDIA_ROOT = tmp_path / "media"
    settings.RICEFACTOR_REQUESTS_PER_SECOND = 100_000
    artifact = propose(PATCH.replace("Welcome", SECRET), title=SECRET)
    about = {"repository": repo, "subject_id": artifact.pk, "params": {"revision": 1}}
    run = Run.objects.create(kind="prepare", title=SECRET, requested_by=agent, line_count=1, **about)
    Run.objects.create(kind="detect", title=SECRET, repository=repo, status="success")
    run.lines.create(seq=1, level="INFO", text=SECRET)

    git(repo.root.parent, "clone", "-q", "--bare", repo.root, "upstream.git")
    remote = add_remote(owner, "upstream", f"file://{repo.root.parent}/upstream.git")
    remote.members.add(agent, teammate)
    change_policy(owner, repo, PolicySettings(binary_files=["*.png"]))
    logo = Change.between({"logo.png": None}, {"logo.png": FileState(picture())})

    recipe = repo.root / "recipe"
    recipe.mkdir()
    (recipe / "requirements.md").write_text("# Needs\n\n- It MUST greet.\n")
    (recipe / "design.md").write_text("# Design\n")
    (recipe / "components.json").write_text(f'{{"name": "{SECRET}"}}')
    build = request_build(agent, repo, "recipe")
    turn = build.rounds.create(recipe=SECRET, role="implementer", prompt=SECRET, seconds=1, cost_usd=0)
    add_agent(owner, "keyed", "", command="true", model_url="http://127.0.0.1:9")
    for person in (owner, teammate):
        save_key(person, person, "keyed", SECRET)

    session = open_session(agent, SessionIn(hosts=PLAN["hosts"], repo=repo.name, title=SECRET))
    session.video = stored("video.webm")
    session.downloads = [{"name": "list.csv", "file": stored("download")}]
    session.save()
    step = {"action": "GET_DOM", "description": SECRET, "success": True, "metadata": {}, "duration": 1}
    session.steps.create(number=1, compressed_dom=b"x\x9c\x03\x00\x00\x00\x00\x01", **step)
    shot = Screenshot.objects.create(
        key="shot-1",
        session_id=str(session.pk),
        owner=agent,
        repository=repo,
        source_title=SECRET,
        page_title=SECRET,
        action="GET_DOM",
        text=SECRET,
        file=stored("shot.png"),
        format="png",
        width=40,
        height=20,
        size=1,
        full_page=False,
        truncated=False,
        created_at=timezone.now(),
    )

    Check.objects.create(repository=repo, name="unit", command=f"echo {SECRET}", required=False)
    Walkthrough.objects.create(repository=repo, name="tour", plan=PLAN)
    report = {"steps": [{"title": SECRET}]}
    comparison = Comparison.objects.create(
        artifact=artifact, name="tour", digest=artifact.digest, report=report
    )
    image = f"{'0' * 24}.png"
    stored(comparison.image_path(image))
    stored(f"tries/{run.pk}/{image}")
    return {
        "repo": repo.name,
        "remote": remote.name,
        "picture": submit(agent, repo, Submission(change=logo)).pk,
        "repo_id": repo.pk,
        "root": repo.path,
        "artifact": artifact.pk,
        "digest": artifact.digest,
        "run": run.pk,
        "build": build.pk,
        "round": turn.pk,
        "session": session.pk,
        "shot": shot.key,
        "comparison": comparison.pk,
        "image": image,
        "finding": ChallengerFinding.objects.create(
            artifact=artifact, claim=SECRET, kind="regression", test="test_it.py", source=SECRET
        ).pk,
        "comment": artifact.comments.create(author=agent, body=SECRET).pk,
        "person": teammate.pk,
        "forge_account": account_for(SimpleNamespace(site="https://forge.example"), Account("1", SECRET)).pk,
        "token": create_token(owner, owner, SECRET)[0].pk,
        "link": last_segment(accounts.create_sign_in_link(owner, teammate)),
        "invitation": last_segment(accounts.invite(owner, "newcomer", "reviewer", all_repositories=False)[1]),
    }
