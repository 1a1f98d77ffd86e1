"""Real clients against `rice-factor up`: the official one, through the relay, and the Claude CLI."""

import asyncio
import json
import socket
import subprocess

import pytest
from playwright.sync_api import sync_playwright

from ricefactor.lib.errors import Refusal
from ricefactor.mcp.remote import serve_remote
from ricefactor.mcp.tools import TOOLS
from tests.ricefactor.pages.site import launch
from tests.support.installation import new_installation
from tests.support.mcp_client import over_stdio
from tests.support.messages_api import MessagesApi, find_claude, tool_use
from tests.support.repos import APP, PATCH, git, make_repository, new_file_patch


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with new_installation(folder / "home", no_proxy="*") as installation:
        installation.root = make_repository(folder / "greeter")
        installation.up("--repo", installation.root)
        installation.agent_token = installation.token("robot", "agent")
        yield installation


@pytest.fixture
def page(server):
    with sync_playwright() as playwright:
        page = launch(playwright).new_page()
        page.set_default_timeout(60_000)
        page.goto(server.sign_in_link)
        yield page


def reply(future):
    return json.loads(future.result().content[0].text)


def test_an_agent_proposes_hears_a_line_comment_revises_and_applies(server, page, tmp_path):
    elsewhere = tmp_path / "no-home"
    env = {"RICEFACTOR_HOME": str(elsewhere), "RICEFACTOR_TOKEN": server.agent_token, "no_proxy": "*"}
    with over_stdio("--url", server.url, env=env) as call:
        assert [tool.name for tool in call.tools()] == list(TOOLS)
        made = call("propose", patch=PATCH, title="Greet more warmly")

        page.goto(made["url"])
        page.locator(".line.add .gutter").last.click()
        page.get_by_placeholder("Comment on line 2").fill("Say Hi instead.")
        waiting = call.begin("wait_for_decision", id=made["id"], cursor=made["cursor"])
        page.keyboard.press("Control+Enter")

        (comment,) = reply(waiting)["comments"]
        assert (comment["path"], comment["line"], comment["body"]) == ("app.py", 2, "Say Hi instead.")
        revised = call("revise", id=made["id"], patch=PATCH.replace("Welcome", "Hi"))
        assert call.failing("apply", id=made["id"])["error"]["code"] == "NOT_APPROVED"

        page.goto(made["url"])
        waiting = call.begin("wait_for_decision", id=made["id"], cursor=revised["cursor"])
        page.get_by_role("button", name="Approve", exact=True).click()

        assert reply(waiting)["status"] == "approved"
        assert call("apply", id=made["id"], commit=True)["status"] == "applied"
    assert git(server.root, "show", "HEAD:app.py") == APP.replace("Hello", "Hi")
    assert not elsewhere.exists()


def test_the_claude_cli_lists_and_calls_the_tools(server, tmp_path):
    claude = find_claude()

    def last_result(request):
        blocks = [block for message in request["messages"] for block in message["content"]]
        content = [block for block in blocks if isinstance(block, dict) and "tool_use_id" in block][-1][
            "content"
        ]
        return json.JSONDecoder().raw_decode(content if isinstance(content, str) else content[0]["text"])[0]

    turns = [
        [tool_use("mcp__rice-factor__propose", title="Add notes", patch=new_file_patch("NOTES.md"))],
        lambda request: [tool_use("mcp__rice-factor__apply", id=last_result(request)["id"])],
    ]
    with MessagesApi(turns) as api:
        env = api.environment(tmp_path / "home")
        # Whatever else it may try to reach ends at the mock.
        env |= {"HTTPS_PROXY": env["ANTHROPIC_BASE_URL"], "NO_PROXY": "127.0.0.1"}
        # On a busy machine it would otherwise ask the model before it has the tools.
        env |= {
            "MCP_CONNECTION_NONBLOCKING": "false",
            "MCP_CONNECT_TIMEOUT_MS": "90000",
            "MCP_TIMEOUT": "90000",
        }

        def run(*arguments):
            options = {"cwd": tmp_path, "env": env, "stdin": subprocess.DEVNULL, "timeout": 200}
            done = subprocess.run([claude, *arguments], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr

        header = f"Authorization: Bearer {server.agent_token}"
        run("mcp", "add", "--transport", "http", "rice-factor", f"{server.url}/mcp", "--header", header)
        run(
            "-p",
            "Add notes.",
            "--tools",
            "",
            "--allowedTools",
            "mcp__rice-factor",
            "--no-session-persistence",
        )

    _, second, third = api.requests
    assert {tool["name"] for tool in third["tools"]} >= {f"mcp__rice-factor__{name}" for name in TOOLS}
    stored = server.client(server.agent_token).get(f"/artifacts/{last_result(second)['id']}").json()
    assert (stored["author"], stored["files"], stored["status"]) == ("robot", ["NOTES.md"], "pending")
    assert last_result(third)["error"]["code"] == "NOT_APPROVED"


def test_the_relay_says_at_once_why_it_cannot_work(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for url, token, code in [
            (f"{server.url}/mcp/", "rf_wrong", "UNAUTHENTICATED"),
            (f"{server.url}/elsewhere", server.agent_token, "SERVER_UNREACHABLE"),
            (f"http://127.0.0.1:{deaf.getsockname()[1]}", "rf_any", "SERVER_UNREACHABLE"),
            ("gate", "rf_any", "INVALID_REQUEST"),
            (server.url, "rf_two words", "INVALID_REQUEST"),
        ]:
            with pytest.raises(Refusal) as refused:
                asyncio.run(serve_remote(url, token, ""))
            assert refused.value.code == code
