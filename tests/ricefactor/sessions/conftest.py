import pytest

from ricefactor.runs.models import Run
from ricefactor.sessions import hosting
from tests.executor.browser.site import Site
from tests.support.installation import eventually


@pytest.fixture(scope="package", autouse=True)
def one_browser():
    yield
    hosting.stop_browsers()


@pytest.fixture
def site(database, settings, tmp_path):
    """A site to visit. The sessions that visited it are closed before the database is emptied."""
    settings.MEDIA_ROOT = tmp_path / "media"
    with Site() as server:
        yield server
        for session_id in hosting.shared_manager().list_active_sessions():
            hosting.shared_manager().destroy_session(session_id)
        eventually(lambda: not Run.objects.active().exists())


class Remote:
    """A session, as one client of the API sees it."""

    def __init__(self, client, **body):
        self.client = client
        opened = client.post("/sessions", **body)
        assert opened.status_code == 200, opened.json()
        self.opened = opened.json()
        self.id = self.opened["sessionId"]
        self.path = f"/sessions/{self.id}"

    def send(self, action, **parameters):
        return self.client.post(f"{self.path}/commands", action=action, parameters=parameters)

    def ok(self, action, **parameters):
        reply = self.send(action, **parameters).json()
        assert reply.get("success"), reply["error"]
        return reply

    def state(self):
        return self.client.get(self.path).json()


@pytest.fixture
def open_as(api, site):
    return lambda user, **body: Remote(api(user), **{"hosts": [site.host], **body})


def code(response):
    return response.status_code, response.json()["error"]["code"]


def plan(site, *steps, **more):
    payload = {"hosts": [site.host], "steps": list(steps), **more}
    return {"artifact_type": "BrowserPlan", "artifact_version": "1.0", "payload": payload}
