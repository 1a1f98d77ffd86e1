"""The cast and props that the server's tests share.

`owner` is an admin; `teammate` (a reviewer) and `agent` are members of `repo`; `outsider` is a reviewer
with access to nothing. Runs execute in the test's own thread, as they do on the command line.
"""

import json

import pytest
from django.test import Client

from ricefactor.accounts.models import User
from ricefactor.accounts.tokens import create_token
from ricefactor.approvals.actions import approve
from ricefactor.artifacts.actions import Submission, submit
from ricefactor.repos.actions import add_repository
from ricefactor.runs.dispatch import run_inline
from tests.support.installation import new_installation
from tests.support.repos import PATCH, make_repository


@pytest.fixture
def database(transactional_db):
    run_inline()


@pytest.fixture
def owner(database):
    return User.objects.create(username="owner", role="admin")


@pytest.fixture
def repo(owner, tmp_path):
    return add_repository(owner, "greeter", make_repository(tmp_path / "greeter"))


def _member(repo, name, role):
    return repo.members.create(username=name, role=role)


@pytest.fixture
def teammate(repo):
    return _member(repo, "teammate", "reviewer")


@pytest.fixture
def agent(repo):
    return _member(repo, "agent", "agent")


@pytest.fixture
def outsider(database):
    return User.objects.create(username="outsider", role="reviewer")


@pytest.fixture
def signed_in(client, teammate):
    client.force_login(teammate, "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def propose(agent, repo):
    """Submit a patch (text) or an envelope (dict), by default as the agent."""

    def propose(what=PATCH, by=agent, title="Welcome people", **more):
        source = {"envelope": what} if isinstance(what, dict) else {"patch": what.encode()}
        artifact = submit(by, repo, Submission(**source, **more), title)
        artifact.refresh_from_db()
        return artifact

    return propose


@pytest.fixture
def pending(propose):
    return propose()


@pytest.fixture
def approved(pending, teammate):
    approve(teammate, pending, pending.digest)
    return pending


class Api:
    """The JSON API, as one token's holder."""

    def __init__(self, token):
        self.token = token
        self.client = Client(headers={"Authorization": f"Bearer {token}"})

    def get(self, path, /, **query):
        return self.client.get(f"/api/v1{path}", query or None)

    def post(self, path, /, **body):
        return self.client.post(f"/api/v1{path}", json.dumps(body), content_type="application/json")

    def patch(self, path, /, **body):
        return self.client.patch(f"/api/v1{path}", json.dumps(body), content_type="application/json")

    def delete(self, path):
        return self.client.delete(f"/api/v1{path}")


@pytest.fixture
def api(database, settings):
    """`api(user)` is the API with a new token of theirs."""
    settings.RICEFACTOR_REQUESTS_PER_SECOND = 100_000  # Token ids repeat from test to test.
    return lambda user: Api(create_token(user, user, "tests")[1])


@pytest.fixture
def installation(tmp_path):
    """A separate installation for the real commands. With TEST_REDIS_URL, `up` also starts two workers."""
    with new_installation(tmp_path / "home") as made:
        yield made
