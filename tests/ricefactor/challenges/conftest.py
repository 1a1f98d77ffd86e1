"""A repository whose tests start at once, and a shell script for its challenger."""

import json
import shlex
import sys

import pytest

from executor.code import Edit
from ricefactor.approvals.policy import save_policy
from ricefactor.artifacts.actions import Submission, revise
from ricefactor.builds.agents import add_agent
from ricefactor.checks.configuration import save_check
from ricefactor.repos.actions import add_repository
from tests.recipes.challenges.conftest import one_run_a_side
from tests.ricefactor.cli.conftest import cli
from tests.ricefactor.mcp.conftest import call, connect
from tests.ricefactor.pages.conftest import as_user
from tests.support.repos import APP, PATCH, make_repository

__all__ = ["as_user", "call", "cli", "connect", "one_run_a_side"]
UNITTEST = f"{sys.executable} -S -B -m unittest"
CLAIM = "Parting says <b>Later</b>, @all."
PATH = "tests/test_part.py"


def unit_test(assertion):
    start = "import unittest\nimport app\n\nclass Test(unittest.TestCase):\n    def test_it(self):\n"
    return f"{start}        {assertion}\n"


SOURCE = unit_test("self.assertEqual(app.part('Ada'), 'Bye, Ada')")
FILES = {
    "app.py": APP,
    "tests/__init__.py": "",
    "tests/test_app.py": unit_test("self.assertIn('Ada', app.greet('Ada'))"),
}
#: It also changes how people are parted from, which no test notices.
SPOILED = (
    PATCH + "@@ -5,2 +5,2 @@\n def part(name):\n-    return 'Bye, ' + name\n+    return 'Later, ' + name\n"
)


def hands_in(source=SOURCE, **more):
    """A script that writes one test and claims that it fails."""
    answer = json.dumps(
        {"findings": [{"claim": CLAIM, "test": PATH, "quote": "Welcome people by name"}], **more}
    )
    return f"printf %s {shlex.quote(source)} > {PATH}\nprintf %s {shlex.quote(answer)}\n"


def saying(word):
    """A change that welcomes people, and parts from them with this word."""
    return Submission(edits=[Edit("app.py", APP, APP.replace("Hello", "Welcome").replace("Bye", word))])


def revise_to(word, artifact):
    revise(artifact.author, artifact, saying(word))
    artifact.refresh_from_db()


@pytest.fixture
def repo(owner, tmp_path):
    repository = add_repository(owner, "greeter", make_repository(tmp_path / "greeter", FILES))
    save_check(owner, repository, "tests", command=UNITTEST, select=f"{UNITTEST} {{files}}", fault_budget=0)
    return repository


@pytest.fixture
def challenger(owner, repo, tmp_path, one_run_a_side):
    """`challenger(script, **policy)` sets what the challenger does."""
    path = tmp_path / "challenger.sh"
    path.touch()
    add_agent(owner, "critic", "", command=f"/bin/sh {path}")

    def challenger(script, repository=repo, **policy):
        path.write_text(script)
        save_policy(owner, repository, challenger="critic", **policy)

    return challenger


@pytest.fixture
def proof(api, agent):
    client = api(agent)
    return lambda artifact: client.get(f"/artifacts/{artifact.pk}/checks").json()
