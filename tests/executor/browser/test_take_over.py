"""What a person enters during a take-over reaches the page, and nothing that comes back afterwards."""

import io
import json
import re

import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image

from executor.browser import Gesture, Redactor
from tests.executor.browser.conftest import BOTH_ENGINES, step
from tests.support.installation import eventually

CODE = "739184"
#: Whatever shows a secret is red, so a picture without red has none.
STYLE = """<style>input, i { color: red; font: bold 40px sans-serif; width: 180px; height: 60px }
body { margin: 0 }</style>"""
ECHO = f"""{STYLE}<a href=/admin/users/>Users</a><script>
const sent = [...new URLSearchParams(location.search).values()].join("").replace(/\\W/g, "");
document.write(`<p>Code<i>${{sent}}</i>accepted</p>`); document.title = sent</script>"""
SUBMITS_WHEN_FULL = "oninput='if (value.length == 6) form.submit()'"
GROUPS_DIGITS = r"""oninput="value = value.replace(/^(\d{3})(\d)/, '$1 $2')" """
BOXES = "".join(f"<label>Digit {n} <input id=d{n} name=d{n} maxlength=1></label> " for n in range(1, 7))
BOXES = f"""<form action=/in>{BOXES}</form><script>
const boxes = [...document.querySelectorAll("input")];
boxes.forEach((box, at) => box.oninput = () => {{
    box.setAttribute("value", box.value);
    at < 5 ? boxes[at + 1].focus() : location.hash || box.form.submit() }});
boxes[0].focus()</script>"""
CORRECTED = ["7", "3", "1", "8", "<ArrowLeft>", "<ArrowLeft>", "9", "<End>", "4"]


def take_over(browser, *inputs):
    """Give keys such as "<Enter>", clicks such as (10, 20) and texts, and hand back."""
    manager = browser.manager
    manager.hand_over(browser.id)
    for each in inputs:
        if callable(each):
            eventually(each)
        elif isinstance(each, tuple):
            for kind in ("down", "up"):
                manager.gesture(browser.id, Gesture(kind=kind, x=each[0], y=each[1]))
        else:
            kind = "key" if each.startswith("<") else "text"
            manager.gesture(browser.id, Gesture(kind=kind, text=each.strip("<>")))
    manager.hand_back(browser.id)


def words(result):
    """All that a step gives away of the page, without the ids and sizes that hold digits by chance."""
    facts = result.response.metadata
    said = [facts.get(key) for key in ("url", "title", "tabs", "snapshot", "variable", "requests")]
    error = result.response.error and result.response.error.message
    text = json.dumps([said, error, result.dom, result.response.dom, result.command.to_json()])
    return re.sub(r"127\.0\.0\.1:\d+", "site", text)


def shows_red(result):
    colours = Image.open(io.BytesIO(result.screenshot.data)).convert("RGB").getcolors(1 << 20)
    return (255, 0, 0) in [colour for _, colour in colours]


def assert_hidden(browser, secret):
    result = browser.run("GET_DOM", snapshot=True)
    assert not re.search(r"[\s+-]*".join(secret), words(result))
    assert "[secret]" in words(result)
    assert not shows_red(result)
    return result


@pytest.mark.parametrize(
    ("field", "inputs"),
    [
        ("", [*CORRECTED, "<Enter>"]),
        (SUBMITS_WHEN_FULL, CORRECTED),
        (f"type=number {SUBMITS_WHEN_FULL}", ["73184", "<Home>", "<ArrowRight>", "<ArrowRight>", "9"]),
        (GROUPS_DIGITS, [*CODE, "<Enter>"]),
        ("", ["739-184", "<Enter>"]),
        ("", ["7391845", "<Backspace>", "<Enter>"]),
    ],
    ids=["corrected", "submits itself", "number field", "grouped", "pasted with a dash", "too long"],
)
def test_a_code_is_hidden_as_the_field_held_it(browser, site, field, inputs):
    answer = site.page(ECHO, "/in")
    browser.show(f"{STYLE}<form action=/in><input name=c {field}></form>")
    take_over(browser, (20, 20), *inputs, lambda: site.hits(answer))
    browser.ok("WAIT", text="accepted")

    assert "?c=[secret]" in assert_hidden(browser, CODE).response.metadata["url"]
    browser.ok("RELOAD")
    assert "184" not in words(browser.run("GET_NETWORK"))
    browser.ok("GO_BACK")
    assert_hidden(browser, CODE)


def assert_boxes_hidden(browser):
    result = browser.run("GET_DOM", snapshot=True)
    assert not shows_red(result)
    assert result.response.metadata["snapshot"].count("[secret]") == 6
    assert not re.search(r'value="\d"', result.dom)
    assert "Digit 3" in result.dom
    saved = browser.ok("SAVE_VARIABLE", selector="#d3", variableName="digit")
    assert saved.metadata["variable"]["value"] == "[secret]"
    assert '"9"' not in browser.ok("GET_DOM", selector="#d3").dom
    assert '"9"' not in browser.ok("GET_SNAPSHOT", selector="#d3").metadata["snapshot"]
    assert browser.error("ASSERT_TEXT", selector="#d3", text="x", timeout=0).message.endswith("'[secret]'")


@BOTH_ENGINES
def test_a_code_that_is_left_in_its_boxes_is_hidden_and_can_still_be_sent(browser, site):
    answer = site.page(ECHO, "/in")
    browser.ok(
        "OPEN_PAGE", url=site.page(f"{STYLE}{BOXES}<button onclick=d1.form.submit()>Go</button>") + "#wait"
    )
    take_over(browser, *CODE)

    assert_boxes_hidden(browser)
    browser.ok("CLICK_ELEMENT", selector="button")
    eventually(lambda: site.hits(answer))
    assert "/in?d1=7&d2=3&d3=9&d4=1&d5=8&d6=4" in [path for _, path, _, _ in site.requests]


def test_a_pasted_code_is_hidden_in_its_address_and_after_going_back_to_its_boxes(browser, site):
    answer = site.page(ECHO, "/in")
    # The browser restores only those values that differ from their attribute.
    boxes = BOXES.replace('box.setAttribute("value", box.value);', "")
    browser.show(STYLE + boxes.replace("maxlength=1", "maxlength=1 placeholder=-"))
    take_over(browser, CODE, lambda: site.hits(answer))
    browser.ok("WAIT", text="accepted")

    assert assert_hidden(browser, CODE).response.metadata["url"].count("=[secret]") == 6
    browser.ok("GO_BACK")
    assert_boxes_hidden(browser)


def test_a_code_that_is_drawn_digit_by_digit_without_a_field_is_hidden(browser):
    browser.show(f"""{STYLE}<body onkeydown="this.append(
        Object.assign(document.createElement('i'), {{textContent: event.key}}), ' - ')">""")
    take_over(browser, *CODE)

    assert assert_hidden(browser, CODE).dom.count("<i>[secret]</i>") == 6
    assert not re.search(r'"\d"', browser.error("CLICK_ELEMENT", selector="i").message)


@pytest.mark.parametrize("place", ["frame", "open", "closed", "pop-up"])
def test_a_field_is_followed_into_frames_shadow_roots_and_pop_ups(start, site, other_site, place):
    browser = start(hosts=[site.host, other_site.host])
    inner = other_site.page(f"{STYLE}<input oninput=\"(opener ?? top).postMessage(value, '*')\">")
    shadow = f"""<div id=host></div><script>const root = host.attachShadow({{mode: "{place}"}});
        root.innerHTML = `{STYLE}<input oninput="postMessage(value)">`</script>"""
    echo = "<i id=echo></i><script>onmessage = event => echo.textContent = event.data</script>"
    holder = {
        "frame": f"<iframe src={inner}></iframe>",
        "pop-up": f"<input onclick=\"window.open('{inner}')\">",
    }
    browser.show(STYLE + holder.get(place, shadow) + echo)
    if place == "pop-up":
        browser.ok("CLICK_ELEMENT", selector="input")
        browser.ok("SWITCH_TAB", tab=1)
    take_over(browser, (20, 20), *CORRECTED)

    assert not shows_red(browser.run("GET_DOM"))
    browser.ok("SWITCH_TAB", tab=0)
    browser.ok("WAIT", text=CODE)
    assert_hidden(browser, CODE)


@pytest.mark.parametrize(
    ("name", "password"), [("username", "admin-4821x"), ("a", "admin-4821x"), ("a", "admin")]
)
def test_a_shown_password_is_hidden_and_a_user_name_leaves_the_links_alone(browser, name, password):
    browser.show(f"""{STYLE}<input name={name} style=color:black><input id=b type=password>
        <button onclick="b.type = 'text'">Show</button>
        <a class=admin href=/admin/users/>Administration</a>""")
    take_over(browser, (20, 20), *"admin", "<Tab>", *password, "<Tab>", "<Enter>")

    result = browser.run("SAVE_VARIABLE", selector="#b", variableName="copy", snapshot=True)
    assert result.response.metadata["variable"]["value"] == "[secret]"
    assert "4821" not in words(result)
    assert not shows_red(result)
    assert '<a class="admin" href="/admin/users/">Administration</a>' in result.dom
    assert "/url: /admin/users/" in result.response.metadata["snapshot"]
    assert (": admin" in result.response.metadata["snapshot"]) == (name == "username")


def test_a_short_number_is_hidden_only_where_it_stands_alone(browser):
    browser.show(f"{STYLE}<input oninput='echo.textContent = value'>CVC<i id=echo></i>Order 57379, 737px")
    take_over(browser, (20, 20), *"737")

    result = browser.run("GET_DOM")
    assert '<i id="echo">[secret]</i>Order 57379, 737px' in result.dom
    assert not shows_red(result)


def test_a_password_that_a_command_types_undeclared_is_hidden_too(browser, site):
    site.page(ECHO, "/in")
    browser.show(
        f"""{STYLE}<form action=/in><input id=a name=a type=password
        oninput="setAttribute('value', value)">"""
    )
    results = [
        browser.run("SET_VARIABLE", variableName="adminPassword", value="otter2290"),
        browser.run("INPUT_TEXT", selector="#password", text="otter5813", timeout=0),
        browser.run("BATCH", steps=[step("INPUT_TEXT", selector="#a", text="walrus4821", snapshot=True)]),
        browser.run("PRESS_KEY", key="Enter"),
        browser.run("ASSERT_TEXT", text="walrus4821"),
    ]

    assert not re.search("walrus|otter", "".join([*map(words, results), *browser.log]))
    assert not shows_red(results[-1])
    assert "/in?a=walrus4821" in [path for _, path, _, _ in site.requests]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.text("0123456789", min_size=3, max_size=10),
    st.integers(1, 2),
    st.sampled_from([" ", "-", "%20", "+", "\xa0"]),
)
def test_no_grouping_of_a_code_survives(code, size, gap):
    groups = [code[start : start + size] for start in range(0, len(code), size)]
    redactor = Redactor(typed=[gap.join(groups) if gap in " -" else code])

    for text in (
        f"Your code: {gap.join(groups)}.",
        "".join(f'<input name="box" value="{group}">' for group in groups),
        "".join(f"<b>{group}</b>" for group in groups),
        "/in?" + "&".join(f"box={group}" for group in groups),
        "\n".join(f'- textbox "Box": "{group}"' for group in groups),
    ):
        assert not re.search(r"\d", redactor.text(text)), text
