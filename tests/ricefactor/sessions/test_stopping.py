"""Once a session is stopped, nothing more reaches the page."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils import timezone

from ricefactor.accounts.tokens import create_token, revoke_token
from ricefactor.sessions import hosting
from ricefactor.sessions.models import Session
from ricefactor.sessions.stopping import reason_to_stop
from tests.executor.browser.conftest import step
from tests.ricefactor.sessions.conftest import plan
from tests.support.installation import eventually
from tests.support.repos import make_repository

#: The button can be used once the site answers, which the test decides.
SHOP = """<button id=buy disabled onclick="fetch('/order')">Buy</button>
<script>setInterval(async () => { if ((await fetch('/open')).ok) buy.disabled = false }, 100)</script>"""


@pytest.mark.parametrize("more", [{}, {"trace": True}], ids=["", "traced"])
def test_a_click_that_is_waiting_never_lands(installation, site, tmp_path, more):
    installation.json("repo", "add", str(make_repository(tmp_path / "shop")))
    installation.up()
    boss = installation.client(installation.token("boss", "admin"))
    for way in ["close"] if more else ["close", "stop", "reject", "revoke"]:
        token = installation.json("token", "create", f"robot-{way}", "--role", "agent")
        agent = installation.client(token["token"])
        steps = [
            step("OPEN_PAGE", url=site.page(SHOP)),
            step("CLICK_ELEMENT", selector="#buy", timeout=25_000),
        ]
        envelope = plan(site, step("BATCH", steps=steps), **more)
        made = agent.post("/artifacts", json={"repo": "shop", "artifact": envelope}).json()
        path = f"/artifacts/{made['id']}"
        boss.post(f"{path}/approve", json={"digest": made["digest"]}).raise_for_status()
        site.requests.clear()
        site.pages.pop("/open", None)
        run = f"/runs/{agent.post(f'{path}/runs', json={'mode': 'apply'}).json()['id']}"
        eventually(lambda: site.hits(f"{site.origin}/open") > 10)
        [session] = boss.get("/sessions?status=active").json()["items"]

        match way:
            case "close":
                boss.delete(f"/sessions/{session['sessionId']}").raise_for_status()
            case "stop":
                boss.post(f"{run}/cancel").raise_for_status()
            case "reject":
                boss.post(f"{path}/reject", json={"reason": "No"}).raise_for_status()
            case "revoke":
                installation.json("token", "revoke", str(token["id"]))
        ended = boss.get(f"{run}?wait=20").json()
        site.page("", "/open")

        assert (ended["status"], ended["error"]["code"]) == ("failure", "CANCELLED"), way
        assert "during step 2" in ended["errors"][0]
        assert [
            each["error"]["code"]
            for each in boss.get(f"/sessions/{session['sessionId']}/steps").json()["items"][:1]
        ] == ["SESSION_NOT_FOUND"]
        assert site.hits(f"{site.origin}/order") == 0


@pytest.mark.parametrize("way", ["stop", "revoke"])
def test_the_next_command_of_an_idle_session_never_lands(open_as, site, teammate, way):
    session = open_as(teammate)
    session.ok("OPEN_PAGE", url=site.page("<button onclick=\"fetch('/order')\">Buy</button>"))
    run = f"/runs/{session.state()['runId']}"

    if way == "stop":
        session.client.post(f"{run}/cancel")
    else:
        revoke_token(teammate, create_token(teammate, teammate, "lost")[0])
    refused = session.send("CLICK_ELEMENT", selector="button")

    assert refused.status_code >= 400
    assert session.client.get(run, wait=20).json()["error"]["code"] == "CANCELLED"
    assert site.hits(f"{site.origin}/order") == 0


@pytest.mark.parametrize(
    ("command", "html", "release"),
    [
        (step("CLICK_ELEMENT"), "<button id=it disabled>Buy</button>", "it.disabled = false"),
        (
            step("CHECK"),
            "<input id=it type=checkbox><p id=cover style='position:fixed;inset:-50px'>",
            "cover.remove()",
        ),
        (step("INPUT_TEXT", text="9"), "<input id=it readonly>", "it.readOnly = false"),
        (step("SELECT_OPTION", value="9"), "<select id=it><option>1</select>", "it.add(new Option(9))"),
    ],
    ids=["disabled", "covered", "read-only", "no option"],
)
def test_a_step_that_has_waited_asks_again_before_it_acts(
    open_as, site, teammate, monkeypatch, command, html, release
):
    monkeypatch.setattr(hosting, "_POLL_SECONDS", 60)  # So that only the step itself can notice.
    session = open_as(teammate)
    script = f"""onclick = oninput = () => {{ document.title = 'acted'; fetch('/order') }};
        setInterval(async () => {{ if ((await fetch('/open')).ok) {release} }}, 100)"""
    session.ok("OPEN_PAGE", url=site.page(f"{html}<script>{script}</script>"))
    browser = hosting.shared_manager().get_session(session.id)

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(
            session.send, command["action"], selector="#it", timeout=25_000, **command["parameters"]
        )
        eventually(browser.lock.locked)
        revoke_token(teammate, create_token(teammate, teammate, "lost")[0])
        site.page("", "/open")
        reply = waiting.result().json()

    assert (reply["success"], reply["metadata"]["title"]) == (False, "")
    assert "was revoked" in reply["error"]["message"]
    assert site.hits(f"{site.origin}/order") == 0


def test_an_admins_session_stops_when_its_repository_is_removed(owner, repo):
    session = Session.objects.create(owner=owner, repository=repo, status=Session.Status.ACTIVE, options={})
    assert reason_to_stop(session) == ""

    repo.removed_at = timezone.now()
    repo.save()

    assert reason_to_stop(session) == "owner no longer has access."
