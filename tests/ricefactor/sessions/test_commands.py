import io
import zipfile

from django.core.files.storage import InMemoryStorage

from ricefactor.lib.home import home_path
from ricefactor.sessions import hosting
from ricefactor.sessions.models import Session
from tests.executor.browser.conftest import step
from tests.ricefactor.sessions.conftest import code
from tests.support.installation import eventually

IN_MEMORY = {"default": {"BACKEND": "django.core.files.storage.InMemoryStorage"}}


def test_failed_and_malformed_commands_are_replies(open_as, owner):
    session = open_as(owner)

    for action, expected in [("CLICK_ELEMENT", "SELECTOR_NOT_FOUND"), ("FLY", "INVALID_COMMAND")]:
        reply = session.send(action, selector="#none", timeout=0)
        assert code(reply) == (200, expected)
        assert reply.json()["success"] is False


def test_steps_and_the_log_are_kept(open_as, owner, site):
    session, url = open_as(owner, workflowId="order-7"), site.page("<p>one</p>")
    session.ok("BATCH", steps=[step("OPEN_PAGE", url=url), step("ASSERT_TEXT", text="one")])
    closed = session.client.delete(session.path).json()

    steps = session.client.get(f"{session.path}/steps").json()["items"]
    assert [(item["number"], item["action"]) for item in steps] == [(2, "ASSERT_TEXT"), (1, "OPEN_PAGE")]
    lines = session.client.get(f"/runs/{closed['runId']}/logs").json()["lines"]
    assert f"[Executor][INFO] [{session.id}] Opening page: {url}" in [line["text"] for line in lines]
    assert [
        item["sessionId"] for item in session.client.get("/sessions", workflow="order-7").json()["items"]
    ] == [session.id]


def test_images_and_recordings_go_through_the_storage_api(open_as, owner, site, settings, tmp_path):
    settings.STORAGES = {**settings.STORAGES, **IN_MEMORY}
    options = {"format": "jpeg", "nameTemplate": "{actionType}", "directory": str(tmp_path / "chosen")}
    session = open_as(owner, trace=True, screenshots=options)
    shots = [session.ok("OPEN_PAGE", url=site.page(text))["screenshotId"] for text in ("one", "two")]

    assert session.client.delete(session.path).json()["recordings"] == ["trace"]
    assert len({session.client.get(f"/screenshots/{shot}").content for shot in shots}) == 2
    assert zipfile.is_zipfile(io.BytesIO(session.client.get(f"{session.path}/recordings/trace").content))
    assert session.client.get(f"{session.path}/recordings/video").status_code == 404
    assert not (tmp_path / "media").exists()
    assert not (tmp_path / "chosen").exists()


def test_a_storage_that_fails_does_not_fail_the_action(open_as, owner, settings, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    settings.STORAGES = {**settings.STORAGES, **IN_MEMORY}
    monkeypatch.setattr(InMemoryStorage, "_save", full)

    reply = open_as(owner).ok("GET_DOM")

    assert (reply["screenshotId"], reply["metadata"]["screenshotError"]["code"]) == ("", "SCREENSHOT_FAILED")


def test_the_dashboards_address_is_blocked_even_when_named(open_as, owner, site, monkeypatch, tmp_path):
    monkeypatch.setenv("RICEFACTOR_HOME", str(tmp_path))
    (home_path() / "url").write_text(f"http://localhost:{site.port}")

    reply = open_as(owner).send("OPEN_PAGE", url=site.page("dashboard"))

    assert code(reply) == (200, "HOST_NOT_ALLOWED")
    assert site.requests == []


def test_an_idle_session_expires(open_as, owner):
    session = open_as(owner)
    hosting.shared_manager().get_session(session.id).used_at -= 31 * 60

    eventually(lambda: session.state()["status"] == "expired")
    assert Session.objects.get().slot is None


def test_a_browser_that_cannot_start_is_a_clear_refusal(api, owner, site, monkeypatch, tmp_path):
    monkeypatch.setenv("RICEFACTOR_BROWSER_PATH", str(tmp_path / "pw_run.sh"))

    assert code(api(owner).post("/sessions", hosts=[site.host], browser="webkit")) == (
        409,
        "BROWSER_LAUNCH_FAILED",
    )
    assert (Session.objects.get().status, Session.objects.get().slot) == ("failed", None)
