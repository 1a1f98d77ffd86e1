import io
import subprocess
import zipfile

import pytest

from executor.browser.config import ScreenshotConfig
from executor.browser.discovery import find_ffmpeg
from executor.browser.errors import BrowserError
from executor.browser.plan import parse_plan
from executor.browser.replay import run_plan
from executor.browser.store import ScreenshotFolder
from executor.browser.wording import describe, outline
from tests.executor.browser.conftest import BOTH_ENGINES, step


def test_a_plan_gives_each_steps_reply_image_and_console_errors(manager, site):
    site.page("<h1>Home</h1><script>console.error('oops')</script>", "/")
    steps = [step("OPEN_PAGE", url="/"), step("ASSERT_TEXT", text="Away", timeout=0), step("RELOAD")]
    plan = parse_plan({"hosts": [site.host], "steps": steps})

    result = run_plan(plan, manager=manager)

    assert result.error.code == "ASSERTION_FAILED"
    assert [done.console_errors for done in result.steps] == [["oops"], []]
    assert all(done.screenshot.data.startswith(b"\x89PNG") for done in result.steps)
    assert len(run_plan(plan, manager=manager, keep_going=True).steps) == 3
    assert manager.list_active_sessions() == []


def test_a_plan_cannot_choose_where_files_go_or_run_without_its_secrets():
    plan = parse_plan(
        {"hosts": "a.test", "secrets": ["key"], "screenshots": {"directory": "x"}, "steps": [step("RELOAD")]}
    )

    assert plan.session_config({"key": "k", "unnamed": "u"}).secrets == {"key": "k"}
    assert plan.session_config({"key": "k"}).screenshots.directory is None
    with pytest.raises(BrowserError, match="No value for the secret key"):
        plan.session_config()


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        ({"steps": [step("RELOAD")]}, "hosts: name at least one"),
        ({"hosts": ["a.test"], "steps": []}, "steps:"),
        ({"hosts": ["a.test"], "steps": [step("RELOAD"), step("CLICK")]}, r"steps\[1\]: CLICK_ELEMENT needs"),
        ({"hosts": ["a.test"], "steps": [step("RELOAD")], "sockets": {}}, "sockets: unknown field"),
    ],
)
def test_a_malformed_plan_names_the_field(payload, message):
    with pytest.raises(BrowserError, match=message):
        parse_plan(payload)


def test_a_plan_reads_as_numbered_sentences():
    choice = {
        "condition": step("ASSERT_TEXT", text="Hi"),
        "then": [step("back")],
        "else": [step("WAIT", url="/x")],
    }
    steps = [
        step("open_page", url="https://b.test/"),
        step("inputText", selector="#n", text=7),
        step("IF", **choice),
    ]
    plan = parse_plan({"hosts": ["a.test"], "steps": steps})

    assert [f"{line.number} {line.text}" for line in outline(plan.steps)] == [
        "1 Open https://b.test/",
        "2 Type “7” into #n",
        "3 If the page shows “Hi”",
        "3.1 Go back",
        " Otherwise",
        "3.2 Wait until the address contains /x",
    ]
    assert plan.unreachable_urls() == ["https://b.test/"]
    assert describe(plan.steps[0].replace(parameters={"url": "/{x}", "tab": 1})) == "Open /{x} (tab 1)"


def test_a_visual_change_past_the_threshold_fails_the_step(start, tmp_path):
    place = "position:absolute;left:100px;top:200px;width:300px;height:50px"
    box = f"<input autofocus><div style='{place};background:{{}}'>"
    browser = start(screenshots={"directory": tmp_path})
    assert browser.error("ASSERT_SCREENSHOT", baseline="home").code == "BASELINE_NOT_FOUND"
    browser.show(box.format("navy"))
    ScreenshotFolder(ScreenshotConfig(directory=tmp_path)).set_baseline(
        "home", browser.run("GET_DOM").screenshot.data
    )
    browser.ok("ASSERT_SCREENSHOT", baseline="home")

    browser.show(box.format("gold"))
    reply = browser.run("ASSERT_SCREENSHOT", baseline="home").response
    assert reply.error.code == "ASSERTION_FAILED"
    assert {"x": 100, "y": 200, "width": 300, "height": 50} in reply.metadata["diff"]["regions"]
    browser.ok("ASSERT_SCREENSHOT", baseline="home", threshold=0.02)


@BOTH_ENGINES
@pytest.mark.skipif(not find_ffmpeg(), reason="ffmpeg is not installed")
def test_video_and_trace_are_recorded_on_request(start, manager):
    browser = start(video=True, trace=True)
    browser.show("<body style=background:#f00>")

    recordings = manager.destroy_session(browser.id)

    assert "trace.trace" in zipfile.ZipFile(io.BytesIO(recordings.trace)).namelist()
    decode = [find_ffmpeg(), "-i", "-", "-vf", "scale=1:1", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    red, green, _ = subprocess.run(decode, input=recordings.video, capture_output=True, check=True).stdout[
        -3:
    ]
    assert red > 200 > 50 > green
