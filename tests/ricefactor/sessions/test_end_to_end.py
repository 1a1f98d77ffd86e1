"""The real commands, server and worker. These tests end only processes that they started."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from executor.browser.discovery import find_browser
from tests.executor.browser.site import Site
from tests.executor.browser.test_lifecycle import survivors
from tests.support.installation import eventually, new_installation
from tests.support.repos import make_repository
from tests.support.services import free_port

EXAMPLES = Path(__file__).parents[3] / "examples/browser"
PASSWORD = "walrus-4821"


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def installation(tmp_path):
    """One process on SQLite; test_workers.py has the other set-up."""
    with new_installation(tmp_path / "home", scaled=False, RICEFACTOR_OCR="false") as made:
        yield made


@pytest.fixture
def django_admin():
    port = free_port()
    env = {**os.environ, "ADMIN_PASSWORD": PASSWORD}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [sys.executable, EXAMPLES / "admin_site.py", str(port)], env=env, **quiet
    ) as process:
        try:
            eventually(lambda: listening(port))
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()


def test_a_plan_signs_in_to_a_django_admin_and_the_gallery_shows_it(installation, django_admin, tmp_path):
    plan = tmp_path / "plan.yaml"
    plan.write_text((EXAMPLES / "add-group.yaml").read_text().replace("127.0.0.1:8100", django_admin))
    installation.env["RICEFACTOR_BROWSER_SECRET_ADMIN_PASSWORD"] = PASSWORD
    artifact = installation.json("submit", plan, "--repo", make_repository(tmp_path / "repo"))["id"]
    installation.json("approve", artifact)
    installation.up()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_browser().path).new_page()
        page.set_default_timeout(60_000)
        page.goto(installation.sign_in_link)
        page.goto(f"{installation.url}/screenshots/")
        expect(page.get_by_text("No screenshots yet")).to_be_visible()

        run = installation.json("browse", artifact)

        assert run["status"] == "success"
        assert PASSWORD not in json.dumps(run)
        expect(page.locator(".shot")).to_have_count(10, timeout=60_000)
        expect(page.locator(".shot").first).to_contain_text("Select group to change")
        compare_first_and_last(page)
        draw_a_note(page)
        draw_by_touch(page)


def compare_first_and_last(page):
    page.locator(".shot-pick input").first.check()
    page.locator(".shot-pick input").last.check()
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text("Past the threshold")).to_be_visible(timeout=60_000)
    page.wait_for_load_state()
    page.get_by_role("slider").fill("20")
    expect(page.locator(".slider-before")).to_have_css("clip-path", re.compile("80%"))


def draw_a_note(page):
    page.get_by_role("link", name="Select group to change").click()
    page.wait_for_load_state()
    canvas = page.locator("[data-annotatable]")
    canvas.drag_to(canvas, source_position={"x": 40, "y": 40}, target_position={"x": 140, "y": 90})
    page.get_by_role("textbox", name="Note").fill("The new group")
    page.get_by_role("button", name="Add note").click()
    expect(page.locator(".note-item")).to_contain_text("The new group", timeout=60_000)
    assert round(page.locator(".note rect").bounding_box()["width"]) in range(97, 106)


def draw_by_touch(page):
    page.wait_for_load_state()
    box, screen = page.locator("[data-annotatable]").bounding_box(), page.context.new_cdp_session(page)
    for kind, distance in (("touchStart", 20), ("touchMove", 60), ("touchMove", 120)):
        finger = {"x": box["x"] + distance, "y": box["y"] + distance}
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.get_by_role("textbox", name="Note")).to_be_visible()
    assert round(page.locator(".draft").bounding_box()["height"]) in range(97, 106)


def test_a_killed_server_leaves_no_browser_and_its_session_ends_clearly(installation):
    server = installation.up()
    token = installation.token("ada", "reviewer")
    with Site() as site:
        hosts = [site.host, installation.url.removeprefix("http://")]
        visit = {"action": "OPEN_PAGE", "parameters": {"url": site.page("alive")}}
        with installation.client(token) as api:
            lost = f"/sessions/{api.post('/sessions', json={'hosts': hosts}).json()['sessionId']}"
            dashboard = {"action": "OPEN_PAGE", "parameters": {"url": installation.sign_in_link}}
            assert api.post(f"{lost}/commands", json=dashboard).json()["error"]["code"] == "HOST_NOT_ALLOWED"
            assert api.post(f"{lost}/commands", json=visit).json()["success"]
        started = psutil.Process(server.pid).children(recursive=True)

        server.kill()

        assert started
        assert survivors(started) == []
        restarted = installation.up()
        with installation.client(token) as api:
            eventually(lambda: api.get(lost).json()["status"] == "crashed")
            assert api.post(f"{lost}/commands", json=visit).json()["error"]["code"] == "WORKER_LOST"
            fresh = api.post("/sessions", json={"hosts": hosts}).json()["sessionId"]
            assert api.post(f"/sessions/{fresh}/commands", json=visit).json()["success"]
    marked = httpx.get(
        f"{installation.url}/healthz", headers={"Via": "1.1 ricefactor-session"}, trust_env=False
    )
    assert marked.status_code == 403

    restarted.terminate()
    restarted.wait(30)
    installation.up()
    ended = installation.client(token).get(f"/sessions/{fresh}").json()
    assert "The server or its worker was stopped." in repr(ended)
