"""Limits that hold over all servers and workers together."""

import httpx

from executor.browser.discovery import find_browser
from tests.executor.browser.site import Site
from tests.support.services import sql, unavailable


def sign_in(server, address):
    """The status of a wrong password, sent through a proxy on behalf of `address`."""
    base, headers = f"http://{server.base_url.netloc.decode()}", {"X-Forwarded-For": address}
    with httpx.Client(base_url=base, headers=headers, trust_env=False, timeout=60) as browser:
        token = browser.get("/sign-in/").cookies["ricefactor_csrf"]
        form = {"username": "lead", "password": "wrong", "csrfmiddlewaretoken": token}
        return browser.post("/sign-in/", data=form).status_code


def test_wrong_passwords_add_up_across_servers_for_the_client_behind_the_proxy(team):
    statuses = [sign_in(team.servers[number % 2], "192.0.2.1") for number in range(5)]

    assert statuses == [200, 200, 200, 200, 429]
    assert sign_in(team.servers[1], "192.0.2.2") == 200


def test_sessions_stay_with_their_workers_and_count_together(team):
    if not find_browser():
        unavailable("no browser is installed")

    def command(server, session, action, **parameters):
        return server.post(f"{session}/commands", json={"action": action, "parameters": parameters}).json()

    with Site() as site:
        opened = [server.post("/sessions", json={"hosts": [site.host]}).json() for server in team.servers]
        sessions = [f"/sessions/{each['sessionId']}" for each in opened]
        third = team.servers[0].post("/sessions", json={"hosts": [site.host]})
        for number, session in enumerate(sessions):
            command(team.servers[0], session, "OPEN_PAGE", url=site.page(f"<h1>Page {number}</h1>"))
        replies = [command(team.servers[1], session, "CLICK_ELEMENT", selector="h1") for session in sessions]
        for session in sessions:
            team.servers[0].delete(session)

    assert third.json()["error"]["code"] == "SESSION_LIMIT_REACHED"
    assert ["Page 0" in reply["dom"] for reply in replies] == [True, False]
    assert team.servers[0].get(f"/screenshots/{replies[1]['screenshotId']}").content.startswith(b"\x89PNG")
    hosts = sql(team.installation.env["DATABASE_URL"], "SELECT worker FROM runs_run WHERE kind = 'session'")
    assert sorted(name for (name,) in hosts) == sorted(team.workers)
