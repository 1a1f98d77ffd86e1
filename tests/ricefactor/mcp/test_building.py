"""An agent starts and follows a recipe build, behind approval."""

import pytest

from ricefactor.approvals.actions import approve, find_proposal
from tests.support.recipes import QUICK, ScriptedAgent, write_recipe
from tests.support.sandbox import needs_sandbox


@pytest.fixture
def builder(repo, tmp_path, monkeypatch):
    write_recipe(repo.root / "recipes", "doubler")
    (repo.root / "recipes/recipes.toml").write_text(QUICK)
    scripted = ScriptedAgent(tmp_path / "agent")
    monkeypatch.setenv("RICEFACTOR_AGENT_COMMAND", scripted.command)
    return scripted


@needs_sandbox
def test_even_an_admins_build_waits_and_then_ends_as_a_diff(connect, owner, teammate, builder):
    call = connect(owner)
    asked = call("build_start", path="recipes")
    assert (asked["status"], call("build_status", id=asked["id"])["status"]) == ("pending", "pending")
    assert not builder.calls()

    approve(teammate, find_proposal(teammate, asked["id"]), asked["digest"])
    ended = call("build_status", id=asked["id"])

    assert (ended["status"], ended["recipes"]) == ("success", [{"name": "doubler", "status": "built"}])
    assert ended["artifact"] in ended["next"] and ended["log_tail"]
    assert call("wait_for_decision", id=ended["artifact"], wait=0)["status"] == "pending"


def test_it_chooses_neither_the_agent_nor_a_folder_elsewhere(call, builder):
    assert (
        "agent_command"
        in call.failing("build_start", path="recipes", agent_command="true")["error"]["message"]
    )
    assert call.failing("build_start", path="../agent")["error"]["code"] == "PATH_ESCAPES_REPO"
