from datetime import timedelta

import pytest
from django.utils import timezone

from ricefactor.audit.models import AuditEntry
from ricefactor.sessions.access import save_grant
from ricefactor.sessions.models import AllowedHost, Session
from ricefactor.sessions.tasks import expire_unused_sessions
from tests.ricefactor.sessions.conftest import code


def test_an_agents_session_waits_in_the_inbox_until_a_reviewer_approves(open_as, api, agent, teammate, site):
    session, url = open_as(agent, repo="greeter"), site.page("<h1>Hello</h1>")
    assert session.opened["status"] == "pending"
    assert code(session.send("OPEN_PAGE", url=url)) == (409, "NOT_APPROVED")
    assert code(session.client.post(f"{session.path}/approve")) == (403, "FORBIDDEN")
    assert [item["id"] for item in api(teammate).get("/proposals", status="pending").json()["items"]] == [
        session.id
    ]
    assert site.requests == []

    assert (
        api(teammate)
        .client.post(f"/api/v1{session.path}/approve", content_type="text/plain", data="")
        .json()["status"]
        == "active"
    )

    reply = session.ok("OPEN_PAGE", url=url)
    assert "<h1>Hello</h1>" in reply["dom"]
    image = session.client.get(f"/screenshots/{reply['screenshotId']}")
    assert (image["Content-Type"], image.content[:4]) == ("image/png", b"\x89PNG")
    assert session.client.delete(session.path).json()["status"] == "closed"
    assert code(session.send("GET_DOM")) == (409, "SESSION_CLOSED")
    trail = AuditEntry.objects.filter(subject_id=session.id, status="success").order_by("pk")
    assert [entry.action for entry in trail] == [
        "proposal.waiting",
        "proposal.approved",
        "session.opened",
        "session.closed",
    ]


def test_a_rejected_or_withdrawn_session_never_starts(open_as, api, agent, owner):
    rejected, withdrawn = open_as(agent), open_as(agent)
    api(owner).post(f"{rejected.path}/reject", reason="Not that site")
    withdrawn.client.delete(withdrawn.path)

    assert (rejected.state()["status"], rejected.state()["reason"]) == ("rejected", "Not that site")
    for session in (rejected, withdrawn):
        assert api(owner).post(f"{session.path}/approve").status_code == 409
        assert session.send("GET_DOM").status_code == 409


def test_an_approver_or_allowed_hosts_need_no_approval(open_as, agent, teammate, owner, repo, site):
    assert open_as(teammate).opened["status"] == "active"

    save_grant(owner, AllowedHost(hosts=f"docs.test\n{site.host}", repository=repo))
    assert open_as(agent, repo="greeter").opened["status"] == "active"
    assert open_as(agent).opened["status"] == "pending"
    assert open_as(agent, repo="greeter", hosts=[site.host, "other.test"]).opened["status"] == "pending"


def test_only_its_owner_drives_a_session_and_other_agents_do_not_see_it(
    open_as, api, repo, agent, teammate, outsider, site
):
    session = open_as(agent, repo="greeter")
    api(teammate).post(f"{session.path}/approve")
    shot = session.ok("GET_DOM")["screenshotId"]

    assert code(api(teammate).post(f"{session.path}/commands", action="GET_DOM")) == (403, "FORBIDDEN")
    assert api(teammate).get(f"/screenshots/{shot}").status_code == 200
    for stranger in (outsider, repo.members.create(username="other-agent", role="agent")):
        assert api(stranger).get(session.path).status_code == 404
        assert api(stranger).get(f"/screenshots/{shot}").status_code == 404
    assert api(teammate).delete(session.path).json()["status"] == "closed"


def test_the_limit_counts_approved_sessions_and_expiry_frees_a_slot(
    open_as, api, agent, owner, site, monkeypatch
):
    monkeypatch.setenv("RICEFACTOR_BROWSER_MAX_SESSIONS", "1")
    first, second = open_as(agent), open_as(agent)
    api(owner).post(f"{first.path}/approve")

    assert code(api(owner).post(f"{second.path}/approve")) == (429, "SESSION_LIMIT_REACHED")
    assert code(api(owner).post("/sessions", hosts=[site.host])) == (429, "SESSION_LIMIT_REACHED")
    assert second.state()["status"] == "pending"

    Session.objects.update(last_activity=timezone.now() - timedelta(minutes=31))
    expire_unused_sessions()
    assert code(first.send("GET_DOM")) == (409, "SESSION_EXPIRED")
    assert api(owner).post(f"{second.path}/approve").json()["status"] == "active"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "hosts"),
        ({"hosts": ["file:///etc"]}, "not a host"),
        ({"hosts": ["a.test"], "browser": "lynx"}, "browser"),
        ({"hosts": ["a.test"], "sockets": {"a.test": "x"}}, "sockets"),
        ({"hosts": ["a.test"], "secrets": {"key": "hush-hush"}, "trace": True}, "trace"),
        ({"hosts": ["a.test"], "storedSecrets": ["key"]}, "no secret key"),
        ({"hosts": ["a.test"], "login": "work"}, "no saved login"),
    ],
)
def test_a_request_that_could_not_run_is_refused_with_its_cause(api, agent, body, cause):
    refusal = api(agent).post("/sessions", **body)

    assert refusal.status_code == 422
    assert cause in refusal.json()["error"]["message"]
    assert b"hush-hush" not in refusal.content
    assert not Session.objects.exists()
