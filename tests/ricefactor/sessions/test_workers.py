"""Sessions with PostgreSQL, Redis, a web process and two separate workers."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.executor.browser.site import Site
from tests.executor.browser.test_lifecycle import survivors
from tests.support.installation import new_installation


@pytest.fixture
def installation(tmp_path):
    limits = {"RICEFACTOR_BROWSER_CONCURRENCY": "1", "RICEFACTOR_BROWSER_MAX_SESSIONS": "2"}
    with new_installation(tmp_path / "home", scaled=True, **limits) as made:
        yield made


def test_sessions_stay_with_their_worker_and_share_one_limit(installation):
    installation.up()
    workers = installation.workers
    with Site() as site, installation.client(installation.token("ada", "reviewer")) as api:

        def open_session(_=None):
            return api.post("/sessions", json={"hosts": [site.host]})

        def send(path, action, **parameters):
            return api.post(f"{path}/commands", json={"action": action, "parameters": parameters}).json()

        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(open_session, range(4)))
        assert sorted(reply.status_code for reply in replies) == [200, 200, 429, 429]
        sessions = [f"/sessions/{reply.json()['sessionId']}" for reply in replies if reply.is_success]
        for path in sessions:
            assert send(path, "OPEN_PAGE", url=site.page(path))["success"]
        for path in sessions * 2:
            reply = send(path, "GET_DOM")
            assert path in reply["dom"]
            assert api.get(f"/screenshots/{reply['screenshotId']}").content.startswith(b"\x89PNG")
        assert api.post(f"{sessions[0]}/login", json={"name": "shop"}).is_success

        started = psutil.Process(workers[0].pid).children(recursive=True)
        workers[0].kill()

        outcomes = {send(path, "GET_DOM").get("error", {}).get("code", "fine"): path for path in sessions}
        assert set(outcomes) == {"WORKER_LOST", "fine"}
        assert started
        assert survivors(started) == []
        assert api.delete(outcomes["fine"]).json()["status"] == "closed"
        assert open_session().json()["status"] == "active"
