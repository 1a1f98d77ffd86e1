"""Adding agents, picking the one for a build, and keeping their keys and sign-ins from them."""

import importlib
import json
import os
import shutil

import pytest
from django.apps import apps

from executor.agents import PRESETS
from ricefactor.audit.models import AuditEntry
from ricefactor.builds.actions import request_build, resume_build
from ricefactor.builds.agents import add_agent, checked_command, profile_for
from ricefactor.builds.models import Agent
from ricefactor.builds.tasking import request_task
from ricefactor.lib.errors import Refusal
from tests.support.messages_api import find_claude
from tests.support.models import ScriptedModel
from tests.support.recipes import write_recipe
from tests.support.repos import make_repository
from tests.support.sandbox import needs_sandbox

pytestmark = needs_sandbox
TOKEN = "dummy-token-for-the-mock"


@pytest.mark.parametrize("kept_in", ["its file", "a variable"])
def test_one_command_sets_up_the_claude_cli_with_its_sign_in(installation, tmp_path, kept_in):
    root, home = make_repository(tmp_path / "shop"), tmp_path / "user"
    write_recipe(root / "recipes", "twice")
    (home / ".claude").mkdir(parents=True)
    ours = ("RICEFACTOR_HOME", "DATABASE_URL", "REDIS_URL")
    path = os.pathsep.join([str(find_claude().parent), "/usr/bin", "/bin"])
    installation.env = {name: installation.env[name] for name in ours if name in installation.env}
    installation.env |= {"HOME": str(home), "PATH": path}
    if kept_in == "its file":
        (home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": {"accessToken": TOKEN}}))
        refused = installation.json("build", "recipes", program="recipe-executor", cwd=root, status=1)
        assert refused["error"]["message"].endswith("run: rice-factor agent add claude")
    else:
        installation.env["CLAUDE_CODE_OAUTH_TOKEN"] = TOKEN

    with ScriptedModel() as model:
        installation.env["ANTHROPIC_BASE_URL"] = model.url
        assert installation.json("agent", "add", "claude")["model_url"] == model.url
        model.command = f"(env; cat {home}/.claude/.credentials.json; grep -r dummy-token /agent) > seen.txt"
        task = installation.json("task", "Look around", cwd=root)

    diff = installation.json("show", task["artifact"])["diff"]
    assert ("ANTHROPIC_BASE_URL" in diff, TOKEN in diff, model.keys - {""}) == (True, False, {TOKEN})
    assert all("oauth" in head["anthropic-beta"] for _, head in model.heads)
    stored = (each for each in installation.home.rglob("*") if each.is_file())
    assert [each for each in stored if TOKEN.encode() in each.read_bytes()] == []


def test_adding_an_agent_says_how_to_install_it_and_how_to_replace_it(installation, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    installation.env |= {"HOME": str(tmp_path), "PATH": str(tmp_path / "bin")}

    assert "claude is not installed" in installation.run("agent", "add", "claude").stdout
    again = installation.json("agent", "add", "claude", status=1)
    assert again["error"]["message"].endswith("rice-factor agent remove claude")


def test_a_build_that_names_no_agent_takes_the_only_one(owner, repo, recipes, tmp_path, monkeypatch):
    monkeypatch.delenv("RICEFACTOR_AGENT_COMMAND", raising=False)
    waiting = request_build(owner, repo, "recipes")
    assert waiting.failure[0] == "NOT_SET_UP"

    add_agent(owner, "first", "", command="""echo '{"give_up": "Not today"}'""")
    resume_build(owner, waiting)
    assert (waiting.agent, "Not today" in waiting.reports[0].error) == ("first", True)
    assert request_build(owner, repo, "recipes").agent_name == "first"

    add_agent(owner, "second", "", command="true")
    assert "pick one of first, second" in request_build(owner, repo, "recipes").failure[1]


def test_only_an_admin_allows_a_providers_tool_and_it_is_audited(owner, teammate):
    with pytest.raises(Refusal):
        add_agent(teammate, "codex", "", preset="codex", provider_tools=["web_search"])
    with pytest.raises(Refusal, match="allow-provider-tool"):
        add_agent(owner, "codex", "", preset="codex", provider_tools=["*"])

    agent = add_agent(owner, "codex", "", preset="codex", provider_tools=["mcp_servers", "web_search"])

    assert agent.provider_tools == ["mcp", "web_search"]
    assert "may run mcp, web_search" in AuditEntry.objects.get(action="agent.added").summary


def test_a_key_is_refused_where_it_would_be_stored_in_clear(owner, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", TOKEN)
    with pytest.raises(Refusal, match="--key-env MODEL_KEY"):
        checked_command(f"env KEY={TOKEN} true")
    with pytest.raises(Refusal, match="in clear"):
        add_agent(owner, "mine", TOKEN, command="true", model_url=f"https://models.example/{TOKEN}")


def test_a_stored_agent_whose_shell_would_hold_its_sign_in_does_not_run(owner, repo):
    Agent.objects.create(name="gemini", preset="gemini", own_sign_in=True)

    assert "add it again with an API key" in request_task(owner, repo, "Greet").failure[1]


def test_the_model_setting_serves_a_claude_agent_that_names_none(owner, monkeypatch):
    monkeypatch.setenv("RICEFACTOR_AGENT_MODEL", "from-setting")
    add_agent(owner, "plain", TOKEN, preset="claude")
    add_agent(owner, "picky", TOKEN, preset="claude", model_name="own")
    add_agent(owner, "other", TOKEN, preset="codex")
    models = [profile_for(name).model_name for name in ("plain", "picky", "other")]
    assert models == ["from-setting", "own", ""]


def test_claude_can_send_a_proxys_bearer_token(installation):
    installation.env |= {"ANTHROPIC_AUTH_TOKEN": TOKEN, "ANTHROPIC_API_KEY": "dummy-key-that-is-not-used"}
    installation.env["PATH"] = os.pathsep.join([str(find_claude().parent), "/usr/bin", "/bin"])
    root = make_repository(installation.home.parent / "shop")
    with ScriptedModel() as model:
        installation.json("agent", "add", "claude", "--model-url", f"{model.url}/api/?team=a")
        model.command = "touch done"
        installation.json("task", "Touch it", cwd=root)

    path, head = model.heads[-1]
    assert (path.partition("&")[0], head["authorization"]) == ("/api/v1/messages?team=a", f"Bearer {TOKEN}")
    assert "x-api-key" not in head and "oauth" not in head["anthropic-beta"]


def test_a_preset_takes_another_header_but_no_key_in_its_address(owner):
    add_agent(owner, "proxied", TOKEN, preset="claude", key_header="Authorization")
    model = profile_for("proxied").model
    assert model.key_header == "authorization"
    assert "CLAUDE_CODE_OAUTH_TOKEN" not in PRESETS["claude"].launch("", model).env
    with pytest.raises(Refusal, match="key-header"):
        add_agent(owner, "bad", TOKEN, preset="codex", key_header="Authorization: Bearer")
    with pytest.raises(Refusal, match="in clear"):
        add_agent(owner, "bad", "", preset="codex", model_url="https://models.example/v1?api-key=abc")


def test_the_upgrade_keeps_stored_agents_calling_as_they_did(db):
    stored = {
        "a": ("claude", "authorization", "/api", "/api", True),
        "b": ("claude", "x-api-key", "", "", False),
        "c": ("codex", "authorization", "/api/", "/api/v1", False),
        "d": ("opencode", "authorization", "/api/v1", "/api/v1", False),
        "e": ("", "authorization", "", "", False),
    }
    host = "https://models.example"
    for name, (preset, header, path, *_) in stored.items():
        Agent.objects.create(name=name, preset=preset, key_header=header, model_url=host + path)

    importlib.import_module("ricefactor.builds.migrations.0005_model_addresses").keep_behaviour(apps, None)

    found = [(each.model_url.removeprefix(host), each.is_subscription_token) for each in Agent.objects.all()]
    assert found == [each[3:] for each in stored.values()]
