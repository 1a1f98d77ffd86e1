"""/mcp checks tokens, origins and limits itself, and keeps nothing between requests."""

import asyncio

import httpx
import pytest

from ricefactor.accounts.models import Token
from ricefactor.accounts.tokens import create_token, revoke_token
from ricefactor.server.routing import application
from ricefactor.web import bodies, throttle

LIST_WORK = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_work"}}


@pytest.fixture
def send(agent, monkeypatch):
    monkeypatch.setattr(throttle, "_buckets", {})
    bearer = f"Bearer {create_token(agent, agent, 'tests')[1]}"

    async def request(method, headers, body):
        transport = httpx.ASGITransport(application)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.request(method, "/mcp", headers={"authorization": bearer, **headers}, **body)

    return lambda method="POST", body=None, **headers: asyncio.run(
        request(method, headers, body or {"json": LIST_WORK})
    )


def test_a_call_needs_no_earlier_request(send):
    response = send()
    assert response.json()["result"]["structuredContent"]["repositories"] == ["greeter"]
    assert "mcp-session-id" not in response.headers
    assert send("GET").status_code == 405


def test_a_missing_wrong_or_revoked_token_is_refused(send, agent):
    refused = [send(authorization=value) for value in ("", "Bearer", "Bearer rf_wrong", "Basic YTpi")]
    revoke_token(agent, Token.objects.get())
    for response in [*refused, send()]:
        assert (response.status_code, response.json()["error"]["code"]) == (401, "UNAUTHENTICATED")
        assert response.headers["www-authenticate"] == "Bearer"


def test_only_this_sites_pages_may_call(send):
    assert send(origin="http://localhost").status_code == 200
    assert send(origin="http://elsewhere.invalid").status_code == 403
    assert send(origin="null").status_code == 403


def test_the_rate_limit_holds(send, settings):
    settings.RICEFACTOR_REQUESTS_PER_SECOND = 0
    response = send()
    assert (response.status_code, response.json()["error"]["code"]) == (429, "RATE_LIMITED")


def test_the_size_limit_holds_whether_or_not_the_size_is_declared(send, settings):
    async def chunks():
        for _ in range(3):
            yield b" " * 500

    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1000
    for response in (send(body={"content": b" " * 1001}), send(body={"content": chunks()})):
        assert (response.status_code, response.json()["error"]["code"]) == (413, "LIMIT_EXCEEDED")


def test_a_body_with_too_many_values_is_refused_unparsed(send):
    response = send(body={"content": b"[" + b"0," * bodies.MAX_JSON_VALUES})
    assert (response.status_code, response.json()["error"]["code"]) == (422, "LIMIT_EXCEEDED")


def test_a_body_that_is_not_json_is_the_clients_fault(send):
    assert send(body={"content": b"{\xff"}, **{"content-type": "application/json"}).status_code == 400
