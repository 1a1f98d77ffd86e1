from django.apps import apps
from django.test import Client

from ricefactor.sessions.access import save_grant
from ricefactor.sessions.models import AllowedHost, Secret, Step
from tests.ricefactor.sessions.conftest import code

ECHO = "<input oninput=\"document.title = this.value; fetch('/seen?' + this.value)\">"


def whole_database():
    rows = [list(model._base_manager.values()) for model in apps.get_models()]
    return repr(rows) + repr([step.dom for step in Step.objects.all()])


def test_a_supplied_secret_is_typed_but_stored_nowhere(open_as, api, agent, owner, site):
    session = open_as(agent, secrets={"key": "walrus4821"})
    assert "walrus4821" not in whole_database()
    api(owner).post(f"{session.path}/approve")
    session.ok("OPEN_PAGE", url=site.page(ECHO))

    assert session.ok("INPUT_TEXT", selector="input", text="${key}")["metadata"]["title"] == "[secret]"
    session.ok("INPUT_TEXT", selector="input", text="walrus4821")
    session.client.delete(session.path)

    assert "/seen?walrus4821" in [path for _, path, _, _ in site.requests]
    assert "walrus4821" not in whole_database()


def test_an_undeclared_password_is_not_shown_among_the_steps(open_as, owner, site):
    session = open_as(owner)
    session.ok("OPEN_PAGE", url=site.page("<input type=password>"))
    session.ok("INPUT_TEXT", selector="input", text="walrus4821")

    assert "walrus4821" not in session.client.get(f"{session.path}/steps").text


def test_a_stored_secret_needs_approval_and_stays_with_its_hosts(open_as, api, agent, owner, site):
    browser = Client()
    browser.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    browser.post("/admin/browser/secret/add/", {"name": "key", "value": "walrus4821", "hosts": site.host})
    save_grant(owner, AllowedHost(hosts=site.host))
    assert (
        b"walrus4821" not in browser.get(f"/admin/browser/secret/{Secret.objects.get().pk}/change/").content
    )

    wider = api(agent).post("/sessions", hosts=[site.host, "other.test"], storedSecrets=["key"])
    assert code(wider) == (422, "SECRET_NOT_FOUND")
    session = open_as(agent, storedSecrets=["key"])
    assert session.opened["status"] == "pending"

    api(owner).post(f"{session.path}/approve")
    session.ok("OPEN_PAGE", url=site.page(ECHO))
    assert session.ok("INPUT_TEXT", selector="input", text="${key}")["metadata"]["title"] == "[secret]"
    assert "walrus4821" not in whole_database()


def test_a_saved_login_belongs_to_its_owner_and_its_hosts(open_as, api, owner, teammate, site):
    first = open_as(owner)
    first.ok("OPEN_PAGE", url=site.page("in", headers={"Set-Cookie": "sid=otter77; HttpOnly"}))
    assert first.client.post(f"{first.path}/login", name="shop").json() == {
        "name": "shop",
        "hosts": [site.host],
    }
    assert "otter77" not in whole_database()

    open_as(owner, login="shop").ok("OPEN_PAGE", url=site.page("again", "/again"))
    assert [headers["Cookie"] for _, path, headers, _ in site.requests if path == "/again"] == ["sid=otter77"]

    assert code(api(teammate).post("/sessions", hosts=[site.host], login="shop")) == (422, "LOGIN_NOT_FOUND")
    assert code(api(owner).post("/sessions", hosts=["127.0.0.1:*"], login="shop")) == (
        409,
        "HOST_NOT_ALLOWED",
    )
    assert api(teammate).delete("/logins/shop").status_code == 404
    api(owner).delete("/logins/shop")
    assert api(owner).get("/logins").json() == []
