from contextlib import ExitStack

import pytest

from ricefactor.accounts.tokens import create_token
from ricefactor.artifacts.models import Artifact
from ricefactor.server.routing import application
from tests.support.mcp_client import over_http
from tests.support.repos import PATCH


@pytest.fixture
def connect(database, settings):
    """`connect(user)` is the official client on this process's /mcp, with a new token of theirs."""
    settings.RICEFACTOR_REQUESTS_PER_SECOND = 100_000
    with ExitStack() as stack:

        def connect(user, *, path="/mcp", confined_to=(), mode="auto"):
            token = create_token(user, user, "tests", confined_to)[1]
            return stack.enter_context(
                over_http(f"http://localhost{path}", token, app=application, mode=mode)
            )

        yield connect


@pytest.fixture
def call(connect, agent):
    return connect(agent)


@pytest.fixture
def proposed(call):
    return Artifact.objects.get(pk=call("propose", patch=PATCH, title="Welcome people")["id"])
