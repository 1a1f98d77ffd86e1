"""Faults during browser sessions, with a real browser and a site on loopback."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.executor.browser.site import Site
from tests.faults.duplicates import delivering_twice
from tests.faults.stage import require_gone
from tests.support.installation import eventually


def kill_sessions(stage, rounds):
    """The session ends with a clear status, its command is not repeated, and its browser dies."""
    with Site() as site, ThreadPoolExecutor() as pool:
        for _ in range(rounds):
            session, page = _open(stage, site), site.page("<h1>Slow</h1>", delay=1)
            pending = pool.submit(stage.attempt, "POST", f"{session}/commands", **_visit(page))
            eventually(lambda: site.hits(page))  # noqa: B023
            time.sleep(stage.random.uniform(0, 1.2))
            children = [child for process in stage.executors for child in stage.kill(process)]
            assert children, "no browser was running"
            stage.tally["SIGKILL: browser sessions hit"] += 1
            stage.tally["SIGKILL: browser processes that had to end"] += len(children)
            stage.revive()
            stage.await_pick_up(stage.is_idle)
            require_gone(children)
            pending.result()
            assert stage.call("GET", session)["status"] == "crashed"
            refusal = stage.attempt("POST", f"{session}/commands", **_visit(page))
            assert (refusal.status_code, refusal.json()["error"]["code"]) == (409, "WORKER_LOST")
            assert site.hits(page) == 1


def disturb_a_session(stage):
    """A session outlives a restart of Redis or of the server, and obeys a repeated command once."""
    with Site() as site:
        session = _open(stage, site)
        stage.redis.stop()
        refusal = stage.attempt("POST", f"{session}/commands", **_visit(site.page()))
        assert refusal.json()["error"]["code"] == "BROKER_UNAVAILABLE"
        stage.redis.start()
        stage.kill(stage.server)
        stage.revive()
        pages = [site.page(f"<h1>Page {number}</h1>") for number in range(3)]
        with delivering_twice(stage):
            for page in pages:
                assert stage.call("POST", f"{session}/commands", **_visit(page))["success"]
            assert stage.call("DELETE", session)["status"] == "closed"
        assert [site.hits(page) for page in pages] == [1, 1, 1]
        stage.tally["browser sessions that outlived Redis and the server"] += 1


def _open(stage, site):
    return f"/sessions/{stage.call('POST', '/sessions', hosts=[site.host])['sessionId']}"


def _visit(page):
    return {"action": "OPEN_PAGE", "parameters": {"url": page}}
