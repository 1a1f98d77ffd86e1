"""What a person can do: positions, keys, drags, frames, phones and scripts."""

import base64

import pytest

from executor.browser import BrowserError, describe, parse_command, parse_plan
from tests.executor.browser.conftest import step

SAY = "<p id=said></p><script>const say = (text) => said.textContent = text</script>"
BOX = "style='position: absolute; left: 100px; top: 100px; width: 300px; height: 200px'"


def test_clicks(browser):
    browser.show(
        f"{SAY}<div id=map {BOX} onmouseup='say([event.offsetX, event.offsetY, "
        "event.button, event.detail])'></div>"
    )
    for given, heard in [
        ({"selector": "#map", "x": 20, "y": 30}, "20,30,0,1"),
        ({"x": 105, "y": 107, "button": "right"}, "5,7,2,1"),
        ({"selector": "#map", "clickCount": 2}, "150,100,0,2"),
    ]:
        assert f">{heard}<" in browser.ok("CLICK_ELEMENT", **given).dom
    assert "outside the window" in browser.error("CLICK_ELEMENT", x=5000, y=1).message


def test_keys_drags_and_containers(browser):
    browser.show(f"""{SAY}<input id=port onkeyup='say(value)'
        onkeydown='title += event.key.length == 1 ? event.key : ""'>
        <b id=card draggable=true>Card</b>
        <main {BOX[:-1]}; overflow: auto' ondragover='event.preventDefault()' ondrop='say("dropped")'
            onscroll='say(scrollTop)'><div style='height: 900px'></div></main>""")
    assert ">Ber<" in browser.ok("INPUT_TEXT", selector="#port", text="Ber").dom
    typed = browser.ok("TYPE_TEXT", selector="#port", text="gen").dom
    assert (">Bergen<" in typed, 'title="gen"' in typed) == (True, True)
    assert ">dropped<" in browser.ok("DRAG", selector="#card", to="main").dom
    assert browser.ok("SCROLL", y=300).metadata["warnings"] == []
    browser.ok("ASSERT_TEXT", selector="#said", text="300")
    assert "Nothing scrolled" in browser.ok("SCROLL", x=50).metadata["warnings"][0]


def test_text_is_seen_in_frames_that_are_shown(browser, site):
    inner, unseen = site.page("<p>Card declined</p><input id=card>"), site.page("Unseen")
    middle = site.page(f"Middle words <iframe id=b src={inner}></iframe>")
    browser.show(f"<div><iframe id=a src={middle}></iframe></div><iframe hidden src={unseen}></iframe>")
    for frame in (None, "#a", "#a >> #b", "div >> #a >> #b"):
        browser.ok("ASSERT_TEXT", text="Card declined", frame=frame)
    browser.ok("INPUT_TEXT", selector="#card", text="4", frame="#a >> #b")
    browser.ok("ASSERT_HIDDEN", selector="text=Unseen")
    browser.error("ASSERT_HIDDEN", selector="text=Card declined", timeout=0)
    browser.error("ASSERT_TEXT", text="Unseen", timeout=0)
    browser.error("ASSERT_TEXT", text="Middle", frame="#a >> #b", timeout=0)


def test_a_phone_and_a_resized_window(start):
    browser = start(phone=True, scripts=True)
    browser.show("<meta name=viewport content='width=device-width'>")
    facts = "[innerWidth, matchMedia('(pointer: coarse)').matches, /Mobile/.test(navigator.userAgent)]"
    assert browser.ok("EVALUATE", script=facts).metadata["value"] == [390, True, True]
    assert browser.run("RESIZE", width=600, height=500).screenshot.width == 600
    browser.ok("NEW_TAB")
    browser.show("<meta name=viewport content='width=device-width'>")
    assert browser.ok("EVALUATE", script="innerHeight").metadata["value"] == 500


def test_scripts_need_their_option_and_never_meet_secrets(start, browser):
    assert "scripts: true" in browser.error("EVALUATE", script="1").message
    assert "boom" in start(scripts=True).error("EVALUATE", script="throw Error('boom')").message
    for more in ({}, {"scripts": True, "secrets": ["a"]}, {"scripts": True, "login": "me"}):
        with pytest.raises(BrowserError, match="scripts"):
            parse_plan({"hosts": ["a.test"], "steps": [step("EVALUATE", script="1")], **more})


def test_basic_authentication_and_the_list_of_requests(start, site):
    browser = start(secrets={"gate": "open sesame"}, basic_auth={"username": "me", "password": "${gate}"})
    url = site.page("No", status=401, headers={"WWW-Authenticate": 'Basic realm="x"'})
    browser.run("OPEN_PAGE", url=url)
    assert f"Basic {base64.b64encode(b'me:open sesame').decode()}" in [
        each[2].get("Authorization") for each in site.requests
    ]
    browser.show("<img src=/logo.png>")
    assert browser.ok("GET_NETWORK", url="logo").metadata["requests"] == [
        {"url": f"{site.origin}/logo.png", "method": "GET", "type": "image", "status": 404}
    ]


def test_a_dialogs_answer_and_unused_parameters_are_reported(browser):
    assert browser.show("<script>confirm('Leave?')</script>").metadata["dialogs"] == [
        {"type": "confirm", "message": "Leave?", "answer": "dismissed"}
    ]
    assert browser.ok("BATCH", steps=[step("RELOAD", key="F5")], timeout=5).metadata["warnings"] == [
        "BATCH does not use the parameter timeout",
        "RELOAD does not use the parameter key",
    ]


@pytest.mark.parametrize(
    ("command", "sentence"),
    [
        (step("CLICK_ELEMENT", selector="#a", clickCount=2), "Double-click #a"),
        (step("CLICK_ELEMENT", x=1, y=2, button="right"), "Right-click the window at 1, 2"),
        (step("DRAG", selector="#a", to="#b"), "Drag #a to #b"),
        (step("EVALUATE", script="() => {go()}"), "Run this script in the page: () => {go()}"),
    ],
)
def test_sentences(command, sentence):
    assert describe(parse_command(command)) == sentence
