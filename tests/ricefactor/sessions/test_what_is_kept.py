"""Downloads, typed passwords, lent logins and baselines."""

from ricefactor.approvals.actions import request_changes
from ricefactor.artifacts.models import Artifact
from ricefactor.screenshots.models import Screenshot
from ricefactor.sessions import access
from ricefactor.sessions.models import AllowedHost, Session, Step
from tests.executor.browser.conftest import step
from tests.ricefactor.sessions.conftest import plan


def run(api, user, repo, envelope):
    made = api(user).post("/artifacts", repo=repo.name, artifact=envelope).json()
    api(user).post(f"/artifacts/{made['id']}/approve", digest=made["digest"])
    started = api(user).post(f"/artifacts/{made['id']}/runs", mode="apply").json()
    return api(user).get(f"/runs/{started['id']}?wait=60").json()


def test_downloads_are_kept_within_limits(open_as, owner, site, monkeypatch):
    monkeypatch.setattr("executor.browser.downloads.MAX_DOWNLOAD_BYTES", 30)
    session = open_as(owner, secrets={"pin": "hunter2"})

    def fetch(content):
        url = site.page(content, headers={"Content-Disposition": 'attachment; filename="list.csv"'})
        session.ok("OPEN_PAGE", url=site.page(f"<a href={url}>Get</a>"))
        batch = [step("CLICK_ELEMENT", selector="a"), step("WAIT", duration=500)]
        return session.ok("BATCH", steps=batch)["metadata"]

    [kept] = fetch("a,b")["downloads"]
    reply = session.client.get(kept["url"].removeprefix("/api/v1"))
    assert (kept["name"], reply.content, "attachment" in reply["Content-Disposition"]) == (
        "list.csv",
        b"a,b",
        True,
    )
    assert "more than" in fetch("x" * 31)["warnings"][0]
    assert "holds a secret" in fetch("is hunter2")["warnings"][0]


def test_a_typed_password_becomes_a_named_secret(open_as, owner, site, repo):
    session = open_as(owner, repo=repo.name)
    session.ok("OPEN_PAGE", url=site.page("<input type=password>"))
    session.ok("INPUT_TEXT", selector="input", text="hunter2")
    session.ok("IF", condition=step("ASSERT_URL", url="/"), then=[step("TYPE_TEXT", text="other-one")])

    saved = session.client.post(f"{session.path}/plan").json()
    revision = Artifact.objects.get(pk=saved["id"]).revision
    stored = repr([list(Step.objects.values("replay", "description")), revision.envelope.to_dict(), saved])
    assert ("hunter2" in stored, "other-one" in stored) == (False, False)
    assert revision.envelope.to_dict()["payload"]["secrets"] == ["typed_password", "typed_password_2"]
    assert "There is no secret typed_password " in revision.notes[0]


def test_a_saved_plan_signs_in_as_the_session_did(open_as, api, agent, teammate, site, repo):
    AllowedHost.objects.create(hosts=site.host)
    first = open_as(agent)
    first.ok("OPEN_PAGE", url=site.page())
    first.client.post(f"{first.path}/login", name="shop")
    second = open_as(agent, login="shop", repo=repo.name)
    second.ok("OPEN_PAGE", url=site.page())

    saved = Artifact.objects.get(pk=api(teammate).post(f"{second.path}/plan").json()["id"])
    assert (saved.author, access.plan_login_owner(saved)) == (teammate, agent)
    api(teammate).post(f"/artifacts/{saved.pk}/revisions", artifact=plan(site, step("RELOAD"), login="shop"))
    assert access.plan_login_owner(Artifact.objects.get(pk=saved.pk)) == teammate
    assert open_as(agent, scripts=True).opened["status"] == "pending"


def test_a_failed_comparison_keeps_both_pictures_and_names_its_step(
    open_as, api, owner, signed_in, site, repo
):
    session = open_as(owner)
    signed_in.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    shots = [session.ok("OPEN_PAGE", url=site.page(text))["screenshotId"] for text in ("12.00", "Other")]
    api(owner).post(f"/screenshots/{shots[0]}/baseline", name="price")
    session.ok("OPEN_PAGE", url=site.page("99.00"))
    assert (
        "less than the threshold"
        in session.ok("ASSERT_SCREENSHOT", baseline="price")["metadata"]["warnings"][0]
    )

    batch = step("BATCH", steps=[step("OPEN_PAGE", url=site.page("99.00")), step("GET_DOM")])
    failed = run(
        api, owner, repo, plan(site, batch, step("ASSERT_SCREENSHOT", baseline="price", threshold=0))
    )
    assert failed["errors"][0].startswith("Step 3 (Check that the page differs")

    assert (
        "Tick Replace"
        in signed_in.post(
            f"/screenshots/{shots[1]}/baseline/", {"name": "price", "replace": "no"}, follow=True
        ).text
    )
    signed_in.post(f"/screenshots/{shots[1]}/baseline/", {"name": "price", "replace": "on"})
    page = signed_in.get(Session.objects.exclude(plan=None).get().get_absolute_url()).text
    assert (f"before={shots[0]}" in page, "?page=1#step-3" in page) == (True, True)
    assert Screenshot.objects.filter(kept=True).count() == 2


def test_a_request_for_changes_ends_the_agents_wait(open_as, api, agent, owner):
    session = open_as(agent)
    request = Session.objects.get().request
    request_changes(owner, request, request.digest, "Fewer hosts")
    assert session.client.get(f"{session.path}?wait=60").json()["reason"] == "Fewer hosts"
