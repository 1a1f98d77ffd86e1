import io
import json
import re

import pytest
from PIL import Image

from executor.browser.config import SessionConfig
from tests.executor.browser.conftest import BOTH_ENGINES

FORM = """<title>Shop</title><h1 id=order>A-17</h1><input id=name value=old>
<button id=A-17 onclick="out.textContent = 'Hello ' + document.querySelector('#name').value">Go</button>
<p id=out></p>"""


@BOTH_ENGINES
def test_each_of_the_five_commands_returns_the_dom_and_a_screenshot(start, manager, site, tmp_path):
    session = start(screenshots={"directory": tmp_path}).id
    replies = [
        manager.open_page(session, site.page(FORM)),
        manager.save_variable(session, "h1", "order"),
        manager.input_text(session, "#name", "Zoë ${order}"),
        manager.click_element(session, "#${order}"),
        manager.get_dom(session),
    ]

    assert [reply.error for reply in replies] == [None] * 5
    assert "Hello Zoë A-17" in replies[3].dom
    actions = ["OPEN_PAGE", "SAVE_VARIABLE", "INPUT_TEXT", "CLICK_ELEMENT", "GET_DOM"]
    for reply, action in zip(replies, actions, strict=True):
        assert re.fullmatch(rf"{session}_\d{{13}}_{action}_[0-9a-f-]{{36}}", reply.screenshot_id)
        image = tmp_path / session / f"{reply.screenshot_id}.png"
        assert Image.open(image).size == (1280, 720)
        assert json.loads(image.with_suffix(".png.json").read_text())["fileSize"] == image.stat().st_size


def test_a_reply_is_in_the_specifications_camel_case(browser):
    reply = browser.show(FORM).to_json()

    assert set(reply) == {"success", "commandId", "dom", "screenshotId", "duration", "metadata"}
    assert reply["dom"].startswith("<!DOCTYPE html><html>")
    assert reply["metadata"]["title"] == "Shop"
    assert reply["metadata"]["status"] == 200


def test_text_read_from_a_page_is_not_expanded_again(start):
    browser = start(variables={"inner": "expanded"})
    browser.show("<p>${inner}</p><input>")
    browser.ok("SAVE_VARIABLE", selector="p", variableName="seen")
    browser.ok("INPUT_TEXT", selector="input", text="${seen}")

    saved = browser.ok("SAVE_VARIABLE", selector="input", variableName="typed")
    assert saved.metadata["variable"] == {"name": "typed", "value": "${inner}"}


def test_the_log_has_the_specified_form(start):
    browser = start(variables={"field": "name"})
    url = browser.show(FORM).metadata["url"]
    browser.ok("INPUT_TEXT", selector="#${field}", text="undeclared password")
    browser.error("CLICK_ELEMENT", selector="button.submit\n", timeout=0)

    assert f"[Executor][INFO] [{browser.id}] Opening page: {url}" in browser.log
    assert f"[Executor][DEBUG] [{browser.id}] Interpolating: #${{field}} -> #name" in browser.log
    assert browser.log[-1].startswith(f"[Executor][ERROR] [{browser.id}] CLICK_ELEMENT failed: Selector")
    assert not any("\n" in line or "undeclared" in line for line in browser.log)


@BOTH_ENGINES
def test_jpeg_of_the_viewport_only(start, site):
    browser = start(screenshots={"format": "jpeg", "quality": 40, "fullPage": False})
    shot = browser.run("OPEN_PAGE", url=site.page("<div style='height:3000px'>tall</div>")).screenshot

    image = Image.open(io.BytesIO(shot.data))
    assert (image.format, image.size, shot.truncated) == ("JPEG", (1280, 720), False)


def test_the_dom_can_be_bounded_narrowed_or_left_out(start):
    browser = start(includeDom=False)
    assert browser.show(FORM).dom == ""

    bounded = browser.run("GET_DOM", maxDomLength=20)
    assert bounded.response.dom == bounded.dom[:20]
    assert bounded.response.metadata["dom"] == {"length": len(bounded.dom), "truncated": True}
    assert browser.ok("GET_DOM", selector="h1").dom == '<h1 id="order">A-17</h1>'


def test_a_dom_past_the_limit_is_cut_and_marked(browser):
    reply = browser.show(
        "<body><script>document.body.append(new Comment('\\0\\ud800' + 'x'.repeat(6e6)))</script>"
    )

    assert len(reply.dom) == 5_000_000
    assert reply.metadata["dom"]["truncated"]
    assert b"\0" not in reply.dom.encode()


def test_sessions_share_neither_cookies_nor_variables(start, site):
    first, second = start(), start()
    page = site.page("<p id=p></p><script>p.append(document.cookie); document.cookie = 'who=first'</script>")
    first.ok("OPEN_PAGE", url=page)
    first.ok("SET_VARIABLE", variableName="mine", value="1")

    assert '<p id="p"></p>' in second.ok("OPEN_PAGE", url=page).dom
    assert second.error("CLICK_ELEMENT", selector="${mine}").code == "VARIABLE_NOT_FOUND"


def test_a_saved_login_signs_a_later_session_in(start, manager, site):
    first = start()
    first.ok("OPEN_PAGE", url=site.page(headers={"Set-Cookie": "sid=42; HttpOnly"}, content="in"))

    start(storage_state=manager.storage_state(first.id)).ok("OPEN_PAGE", url=site.page("hi", "/again"))

    assert [headers.get("Cookie") for _, path, headers, _ in site.requests if path == "/again"] == ["sid=42"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"screenshots": {"nameTemplate": "../{uuid}"}}, "nameTemplate"),
        ({"screenshots": {"nameTemplate": "{other}"}}, "nameTemplate"),
        ({"screenshots": {"quality": 101}}, "quality"),
        ({"hosts": ["*"]}, "not a host"),
        ({"secrets": {"key": "value"}, "trace": True}, "cannot record"),
        ({"secrets": {"key": "value"}, "video": True}, "cannot record"),
    ],
)
def test_unsafe_options_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        SessionConfig(**options)
