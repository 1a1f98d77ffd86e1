"""Two servers and two workers act as one installation.

Whatever needs a folder reaches the one worker that has it, and limits hold over all of them together.
"""

import json

import httpx
from django.urls import reverse
from websockets.sync.client import connect

from executor.browser.discovery import find_browser
from tests.executor.browser.site import Site
from tests.support.repos import APP, PATCH, git, new_file_patch
from tests.support.services import sql, unavailable


def propose(api, root, patch=PATCH):
    sent = api.post("/artifacts", json={"repo": root.name, "title": "Change", "patch": patch}).json()
    return api.get(f"/artifacts/{sent['id']}?wait=60").json()


def test_a_change_goes_through_both_servers_and_the_right_worker(team, root):
    first, second = team.servers
    artifact = propose(first, root)
    second.post(f"/artifacts/{artifact['id']}/approve", json={"digest": artifact["digest"]})
    run = first.post(f"/artifacts/{artifact['id']}/runs", json={"mode": "apply", "commit": True}).json()

    address = f"ws://{second.base_url.netloc.decode()}/ws/runs/{run['id']}"
    with connect(address, additional_headers={"Authorization": f"Bearer {team.token}"}, proxy=None) as feed:
        messages = [json.loads(message) for message in feed]

    assert (messages[-1]["status"], messages[-1]["lines"][-1]["text"]) == ("success", "Applied.")
    assert "Welcome" in git(root, "show", "HEAD:app.py")
    executed_by = "SELECT DISTINCT worker FROM runs_run WHERE subject_id = %s"
    assert sql(team.installation.env["DATABASE_URL"], executed_by, artifact["id"]) == [(team.workers[0],)]


def test_registering_gives_the_workers_own_reasons(team, root):
    def refusal(path):
        answer = team.servers[0].post("/repos", json={"name": "other", "path": str(path)})
        return answer.status_code, answer.json()["error"]["message"]

    assert refusal(root / "tests") == (
        422,
        f"path: {root}/tests is inside a repository; give its top folder, {root}.",
    )
    assert "does not exist" in refusal(team.trees / "nowhere")[1]


def test_tests_are_locked_and_unlocked(team, root):
    api, lock = team.servers[0], f"/repos/{root.name}/lock"
    unlock = {"url": f"/repos/{root.name}/unlock", "json": {"reason": "Done."}}

    assert api.post(lock).json()["files"] == ["tests/test_app.py"]
    assert propose(api, root, new_file_patch("tests/test_new.py"))["error"]["code"] == "TESTS_LOCKED"
    assert api.post(**unlock).json()["locked"] is False
    assert api.post(**unlock).json()["error"]["code"] == "NOT_LOCKED"


def test_an_edit_makes_a_proposal_stale_before_it_can_be_approved(team, root):
    artifact = propose(team.servers[0], root)
    (root / "app.py").write_text(f"{APP}# edited\n")

    answer = team.servers[1].post(f"/artifacts/{artifact['id']}/approve", json={"digest": artifact["digest"]})

    assert answer.json()["error"]["code"] == "STALE"


def test_the_audit_file_is_verified_where_it_is(team, root):
    verify = f"/repos/{root.name}/audit/verify"
    assert team.servers[0].get(verify).json()["ok"]
    log = root / "audit" / "executions.log"
    log.write_text(log.read_text().replace("Registered", "Rewritten!"))

    assert team.servers[0].get(verify).json()["broken_at"] == 1


def test_the_repositorys_page_shows_what_only_the_worker_can_read(team, root):
    team.servers[0].post(f"/repos/{root.name}/lock")
    [(pk,)] = sql(
        team.installation.env["DATABASE_URL"], "SELECT id FROM repos_repository WHERE name = %s", root.name
    )

    with httpx.Client(base_url=team.installation.url, trust_env=False, timeout=60) as browser:
        browser.get(team.installation.sign_in_link)
        page = browser.get(reverse("repos:detail", args=[pk])).text

    assert "1 test file cannot be changed" in page and "Refactoring capabilities" in page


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
