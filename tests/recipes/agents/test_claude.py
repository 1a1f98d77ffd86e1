"""The real Claude CLI against a loopback mock, and stand-ins for the ways in which it misbehaves."""

import json
import os
import sys
from contextlib import contextmanager
from unittest import mock

import pytest

from executor.agents.choose import choose_agent
from executor.agents.claude import ClaudeAgent
from recipes.errors import SetupError
from tests.support.messages_api import MessagesApi, find_claude, tool_use
from tests.support.recipes import CODE, VISIBLE


def write(path, content):
    return [tool_use("Write", file_path=path, content=content)]


def answer(**values):
    return [tool_use("StructuredOutput", **values)]


TESTS = [write("tests/test_twice/test_it.py", VISIBLE.replace("$package", "twice")), answer(summary="Tests")]
CLAIM = {"id": "FR-1", "satisfied": True, "evidence": ["tests/test_twice/test_it.py::test_double"]}


@contextmanager
def claude(site, turns):
    find_claude()
    with (
        MessagesApi(turns) as api,
        mock.patch.dict(os.environ, api.environment(site.home.parent / "user"), clear=True),
    ):
        yield api


def test_the_real_cli_builds_a_recipe_with_least_privilege(site):
    private = site.home.parent / "private.txt"
    private.write_text("for no agent's eyes")
    design = f"See @{private}\n" + "A prompt too long for an argument. " * 5000
    (site.recipes / "twice" / "design.md").write_text(design)
    turns = [
        *TESTS,
        [tool_use("Read", file_path=str(private))],
        write("tests/test_twice/test_more.py", "denied"),
        write("src/twice/__init__.py", CODE),
        answer(summary="Code"),
        answer(issues=[{"severity": "suggestion", "message": "Fine"}]),
        answer(requirements=[CLAIM]),
    ]
    with claude(site, turns) as api:
        outcome = site.build(find_agent=choose_agent)

    [report] = outcome.recipes
    assert (report.status, report.error, report.suggestions) == ("built", None, ["Fine"])
    assert outcome.agent == "Claude CLI"
    assert "tests/test_twice/test_more.py" not in outcome.change.paths
    assert report.cost_usd > 0
    tools = [
        {tool["name"] for tool in request["tools"]} - {"DeferredToolPlaceholder"} for request in api.requests
    ]
    assert tools[0] == {"Read", "Glob", "Grep", "Write", "Edit", "StructuredOutput"}
    assert tools[-1] == {"Read", "Glob", "Grep", "StructuredOutput"}
    assert json.dumps(api.requests[0]["messages"]).count("too long for an argument") == 5000
    assert "for no agent's eyes" not in json.dumps(api.requests)
    assert "implementer: Write" in site.log


def test_an_api_error_or_denied_writes_are_no_success_and_spend_no_round(site):
    denied = [write("README.md", "Not the package"), answer(summary="All done!")]
    with claude(site, [*TESTS, *denied, *[401] * 20]):
        [report] = site.build(find_agent=choose_agent).recipes

    assert (report.status, report.fix_rounds) == ("failed", 0)
    assert "scripted error 401" in report.error
    assert [each.role for each in site.rounds] == ["test_generator", "implementer", "implementer"]
    assert "denied its writes" in site.rounds[1].error


def stand_in(folder, code):
    program = folder / "claude"
    program.write_text(f"#!{sys.executable}\nimport json, sys, time\nsys.stdin.read()\n{code}\n")
    program.chmod(0o755)
    return lambda: ClaudeAgent(program)


def test_a_process_that_finishes_and_never_exits_is_ended(site, tmp_path):
    result = {"type": "result", "subtype": "success", "structured_output": {"give_up": "No such number"}}
    agent = stand_in(tmp_path, f"print(json.dumps({result}), flush=True)\ntime.sleep(1000)")

    [report] = site.build(find_agent=agent).recipes

    assert report.error == "The test generator gave up: No such number"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("print(json.dumps({'type': 'result', 'subtype': 'success', 'result': 'API Error: 529'}))", "529"),
        ("print('not JSON')", "ended without a result"),
    ],
)
def test_success_is_not_taken_on_trust(site, tmp_path, code, cause):
    [report] = site.build({"agent_retries": 1}, find_agent=stand_in(tmp_path, code)).recipes

    assert cause in report.error
    assert len(site.rounds) == 2


def test_with_no_agent_installed_it_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("RICEFACTOR_AGENT_COMMAND", raising=False)
    with pytest.raises(SetupError, match=r"No agent is installed.*--agent-command"):
        choose_agent()
