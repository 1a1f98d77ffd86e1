"""Walks the table with every role, an outsider and no sign-in."""

import json
import re

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.conf import settings
from django.contrib import admin
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, get_resolver, resolve, reverse

from ricefactor.accounts.tokens import create_token
from ricefactor.lib import errors
from ricefactor.mcp.tools import TOOLS
from ricefactor.server.api import api
from ricefactor.server.routing import SOCKETS, application
from ricefactor.sessions.models import SavedLogin
from tests.ricefactor.access import table
from tests.ricefactor.access.conftest import SECRET, undone

#: What a refused request may still write: its audit entry, and bookkeeping about the caller.
HARMLESS = re.compile(r'(INSERT INTO|UPDATE|DELETE FROM) "(audit_|django_session|accounts_token|axes_)')


class Caller:
    """One role, with a token and a signed-in browser (which a real agent could never get)."""

    def __init__(self, user):
        self.browser = Client(raise_request_exception=False)
        self.headers, self.cookies = {}, {}
        if user:
            self.headers = {"Authorization": f"Bearer {create_token(user, user, 'walk')[1]}"}
            self.browser.force_login(user, "django.contrib.auth.backends.ModelBackend")
            self.cookies = {name: morsel.value for name, morsel in self.browser.cookies.items()}

    def page(self, method, path, body):
        self.browser.cookies.clear()
        self.browser.cookies.load(self.cookies)
        return self.browser.post(path, body) if method == "POST" else self.browser.get(path)

    def api(self, method, path, body):
        client = Client(raise_request_exception=False, headers=self.headers)
        return client.generic(method, f"/api/v1{path}", json.dumps(body), "application/json")

    def git(self, method, path, body):
        return Client(raise_request_exception=False, headers=self.headers).generic(method, path, b"0000")


@pytest.fixture
def callers(owner, teammate, agent, outsider):
    SavedLogin.objects.create(owner=agent, name="shop", hosts=[SECRET])
    cast = {"admin": owner, "reviewer": teammate, "agent": agent, "outsider": outsider, "nobody": None}
    return {role: Caller(user) for role, user in cast.items()}


@pytest.fixture
def denials(monkeypatch):
    """Each `Forbidden` or `NotFound` raised. A page may show one as a message after a redirect."""
    raised, create = [], errors.Refusal.__init__

    def noting(self, code, message):
        create(self, code, message)
        if code in ("FORBIDDEN", "NOT_FOUND"):
            raised.append(message)

    monkeypatch.setattr(errors.Refusal, "__init__", noting)
    return raised


def fill(text, world):
    return re.sub(r"\{(\w+)\}", lambda match: str(world[match[1]]), text)


def requests_in(lines, world):
    for allowed, request, *body in lines:
        yield (
            allowed,
            request,
            *fill(request, world).split(),
            json.loads(fill(json.dumps(*body or [{}]), world)),
        )


@pytest.mark.parametrize(
    ("lines", "door"),
    [(table.PAGES, "page"), (table.API, "api"), (table.GIT, "git")],
    ids=["pages", "api", "git"],
)
def test_pages_and_api(lines, door, world, callers, denials):
    faults = []
    for allowed, request, method, path, body in requests_in(lines, world):
        for role, caller in callers.items():
            denials.clear()
            with undone(), CaptureQueriesContext(connection) as queries:
                response = getattr(caller, door)(method, path, body)
            to_sign_in = response.get("Location", "").startswith(f"{settings.LOGIN_URL}?next=")
            refused = bool(denials) or to_sign_in or response.status_code in (401, 403, 404)
            writes = [q["sql"][:50] for q in queries if re.match("INSERT|UPDATE|DELETE", q["sql"])]
            if response.status_code >= 500 or refused == (role in allowed):
                faults.append(f"{request} as {role}: {response.status_code} {denials}")
            elif refused and (changed := [sql for sql in writes if not HARMLESS.match(sql)]):
                faults.append(f"{request} as {role} was refused, yet wrote: {changed}")
            elif role not in table.MEMBERS and SECRET.encode() in response.getvalue():
                faults.append(f"{request} as {role} gave away the repository's contents")
    assert not faults, "\n".join(faults)


def test_the_django_admin_is_for_admins(world, callers):
    admin.autodiscover()
    assert admin.site._registry
    for model in admin.site._registry:
        path = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        statuses = {role: caller.page("GET", path, {}).status_code for role, caller in callers.items()}
        assert statuses == {role: 200 if role == "admin" else 302 for role in callers}, path


@async_to_sync
async def converse(kind, path, headers, message):
    """What the ASGI application answers to one message: its first reply, and any body after that."""
    pairs = [
        (name.lower().encode(), value.encode()) for name, value in {"Host": "localhost", **headers}.items()
    ]
    scope = {"type": kind, "method": "POST", "path": path, "query_string": b"", "headers": pairs}
    peer = ApplicationCommunicator(application, scope)
    await peer.send_input(message)
    reply = await peer.receive_output(60)
    if kind == "http":
        reply |= await peer.receive_output(60)
    else:
        await peer.send_input({"type": "websocket.disconnect", "code": 1000})
    await peer.wait(60)
    return reply


def test_sockets(world, callers):
    def opens(path, headers):
        return (
            converse("websocket", path, headers, {"type": "websocket.connect"})["type"] == "websocket.accept"
        )

    for allowed, route in table.SOCKETS:
        for role, caller in callers.items():
            path = fill(route, world)
            cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in caller.cookies.items())}
            assert opens(path, caller.headers) == (role in allowed), (route, role)
            assert opens(path, cookie | {"Origin": "http://localhost"}) == (role in allowed), (route, role)
            assert not opens(path, cookie | {"Origin": "http://localhost:8001"}), (route, role)


def test_mcp_tools(world, callers):
    faults = []
    for allowed, tool, arguments in table.TOOLS:
        call = {"name": tool, "arguments": json.loads(fill(json.dumps(arguments), world))}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}).encode()
        for role, caller in callers.items():
            headers = {"Content-Type": "application/json", "Accept": "application/json", **caller.headers}
            reply = converse("http", "/mcp", headers, {"type": "http.request", "body": body})
            text = reply["body"].decode()
            refused = reply["status"] == 401 or bool(re.search("FORBIDDEN|NOT_FOUND", text))
            leaked = role not in table.MEMBERS and SECRET in text
            if refused == (role in allowed) or leaked or re.search("INVALID_REQUEST|INTERNAL", text):
                faults.append(f"{tool} as {role}: {reply['status']} {text[:200]}")
    assert not faults, "\n".join(faults)


def test_every_post_to_a_page_needs_the_csrf_token(world, owner):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    for _, request, method, path, body in requests_in(table.PAGES, world):
        assert method == "GET" or browser.post(path, body).status_code == 403, request


def routes(patterns, prefix=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


def test_the_table_is_complete(world):
    def route_of(path):
        return resolve(path.split("?")[0]).route

    pages = {
        route for route in routes(get_resolver().url_patterns) if not re.match(r"\^?(admin|api)/", route)
    }
    assert not pages - {route_of(path) for _, _, _, path, _ in requests_in(table.PAGES + table.GIT, world)}

    operations = {
        (method.upper(), route_of(re.sub(r"\{\w+\}", "1", path)))
        for path, methods in api.get_openapi_schema()["paths"].items()
        for method in methods
    }
    listed = {(method, route_of(f"/api/v1{path}")) for _, _, method, path, _ in requests_in(table.API, world)}
    assert not operations - listed

    sockets = [fill(route, world)[1:] for _, route in table.SOCKETS]
    assert all(any(re.match(pattern, path) for path in sockets) for pattern in SOCKETS)
    assert set(TOOLS) == {tool for _, tool, _ in table.TOOLS}
