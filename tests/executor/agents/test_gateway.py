"""What the gateway passes on to a loopback mock of a provider, and what it keeps back."""

import gzip
import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from executor.agents.gateway import Gateway, Model
from executor.agents.sign_in import CLAUDE
from tests.support.models import ScriptedModel

KEY = "dummy-key-for-the-mock"
SEARCH = {"tools": [{"type": "web_search_20250305"}]}


@pytest.fixture
def provider():
    with ScriptedModel() as model:
        yield model


@contextmanager
def serving(provider, **values):
    """Yields a client of a gateway. Its `said` has the gateway's notes and what it blocked."""
    said = []
    gateway = Gateway(Model(provider.url, KEY, **values), 5, lambda _: None, said.append, said.append)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, gateway.listening(Path(folder, "socket")):
        transport = httpx.HTTPTransport(uds=f"{folder}/socket")
        with httpx.Client(transport=transport, base_url="http://gateway") as client:
            client.said, client.gateway = said, gateway
            yield client


def test_what_cannot_be_checked_or_is_not_allowed_never_reaches_the_provider(provider):
    packed = gzip.compress(json.dumps(SEARCH).encode())
    with serving(provider) as client:
        answers = [
            client.post("/v1/messages", json=SEARCH),
            client.post("/v1/messages/count_tokens", json=SEARCH),
            client.post("/v1/responses/compact", json=SEARCH),
            client.post("/v1beta/models/deep-research-pro:generateContent", json={}),
            client.post("/v1/models", json=SEARCH),
            client.request("GET", "/v1/models", json=SEARCH),
            client.get("/v1/responses", headers={"Upgrade": "websocket"}),
            client.post("/v1/messages", content=packed, headers={"Content-Encoding": "gzip"}),
            client.post("/v1/messages", content=packed),
        ]

    assert [each.status_code for each in answers] == [403] * 7 + [415, 400]
    assert (provider.heads, len(client.said)) == ([], len(answers))
    assert "--allow-provider-tool web_search" in answers[0].text


def test_a_permission_covers_only_its_own_tool_and_its_use_is_noted(provider):
    with serving(provider, provider_tools=["web_search"]) as client:
        assert client.post("/v1/messages", json=SEARCH).status_code == 200
        assert client.post("/v1/messages", json=SEARCH | {"mcp_servers": [{}]}).status_code == 403

    assert [json.loads(each) for each in provider.requests] == [SEARCH]
    assert "web_search, which an admin has allowed" in client.said[0]


def test_the_agent_cannot_name_another_account_and_never_sees_the_key(provider):
    provider.answer = f"Your key is {KEY}."
    headers = {
        "Cookie": "theirs",
        "OpenAI-Project": "theirs",
        "X-Target-Url": "theirs",
        "anthropic-beta": "b",
    }
    with serving(provider) as client:
        answer = client.post("/v1/messages?key=theirs&beta=true", json={}, headers=headers)

    [(path, head)] = provider.heads
    assert (path, head["anthropic-beta"], "theirs" in str(head)) == ("/v1/messages?beta=true", "b", False)
    assert "Your key is [key]." in answer.text


def test_a_sign_in_is_read_for_each_call_and_its_end_is_explained(provider, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    with serving(provider, sign_in=CLAUDE) as client:
        for saved in (
            {"accessToken": "first"},
            {"accessToken": "renewed"},
            {"accessToken": "x", "expiresAt": 1},
        ):
            CLAUDE.path.write_text(json.dumps({"claudeAiOauth": saved}))
            client.post("/v1/messages", json={})

    assert [head["authorization"] for _, head in provider.heads] == ["Bearer first", "Bearer renewed"]
    assert client.gateway.is_hopeless
    assert "has expired" in client.gateway.trouble and "claude setup-token" in client.gateway.trouble
