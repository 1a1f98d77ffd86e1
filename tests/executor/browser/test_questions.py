"""The person in control answers a page's dialogs and drop-downs, and a replay does the same."""

import html

import pytest

from executor.browser.commands import Gesture
from tests.executor.browser.conftest import BOTH_ENGINES
from tests.support.installation import eventually

WHOLE = "position: fixed; inset: 0; width: 100%; height: 100%"
SIZES = f"""<select style="{WHOLE}" onchange="top.document.title = value">
<option value=s>Small<option disabled>Medium<optgroup label=Big><option value=l>Large</select>"""


def button(code, event="onclick"):
    return f'<button id=go style="{WHOLE}" {event}="document.title = {code}">Go</button>'


def click(browser):
    """Returns the command that the click completed, if it did."""
    browser.manager.hand_over(browser.id, private=False)
    return [browser.manager.gesture(browser.id, Gesture(kind=kind, x=60, y=60)) for kind in ("down", "up")][1]


def answer(browser, kind="accept", **fields):
    number = browser.manager.question(browser.id)["number"]
    return browser.manager.gesture(browser.id, Gesture(kind=kind, question=number, **fields))


def title(browser):
    return browser.ok("GET_DOM").metadata["title"]


def replayed(browser, page, command):
    browser.manager.hand_back(browser.id)
    browser.show(page)
    browser.ok(command["action"], **command["parameters"])
    return title(browser)


@pytest.mark.parametrize("page", [SIZES, f'<iframe style="{WHOLE}" srcdoc="{html.escape(SIZES)}"></iframe>'])
def test_an_option_is_chosen_from_a_drop_down(browser, page):
    browser.show(page)
    assert click(browser) is None
    options = browser.manager.question(browser.id)["options"]
    assert options == [{"label": "Small", "selected": True}, {"label": "Big: Large", "selected": False}]
    command = answer(browser, option=1)
    assert (title(browser), browser.manager.question(browser.id)) == ("l", None)
    browser.manager.gesture(browser.id, Gesture(kind="key", text=" "))
    answer(browser, option=0)
    assert title(browser) == "s"
    assert replayed(browser, page, command) == "l"


@BOTH_ENGINES
def test_a_dialog_waits_for_the_person(start):
    for page, kind, fields, result in (
        (button("confirm('Sure?')"), "accept", {}, "true"),
        (button("confirm('Sure?')", "onmousedown"), "dismiss", {}, "false"),
        (button("prompt('Sure?', 'tea')"), "accept", {"text": "a ${b}"}, "a ${b}"),
    ):
        browser = start(dialogs="dismiss" if kind == "accept" else "accept")
        browser.show(page)
        assert (click(browser), browser.manager.question(browser.id)["message"]) == (None, "Sure?")
        command = answer(browser, kind, **fields)
        assert title(browser) == replayed(browser, page, command) == result


def test_an_alert_and_a_question_before_leaving_wait_for_the_person(browser):
    browser.show(button("[alert('Done'), 'seen'][1]"))
    assert (click(browser), browser.manager.question(browser.id)["type"]) == (None, "alert")
    assert "dialog" not in answer(browser)["parameters"]
    assert title(browser) == "seen"
    browser.manager.hand_back(browser.id)

    page = button("(location.search = 'left', 'stayed')")
    page += "<script>onbeforeunload = (event) => event.preventDefault()</script>"
    browser.show(page)
    assert (click(browser), browser.manager.question(browser.id)["type"]) == (None, "beforeunload")
    command = answer(browser, "dismiss")
    assert title(browser) == replayed(browser, page, command) == "stayed"


def test_a_dialog_that_opens_just_after_a_click_belongs_to_it(browser):
    browser.show(button("setTimeout(() => document.title = confirm('Sure?'))"))
    assert (click(browser), browser.manager.question(browser.id)["message"]) == (None, "Sure?")
    assert (answer(browser)["parameters"]["dialog"], title(browser)) == ("accept", "true")


def test_a_late_answer_goes_to_no_other_question_and_none_stays_open(browser):
    browser.show(button("[confirm('One?'), confirm('Two?')]"))
    click(browser)
    first = browser.manager.question(browser.id)["number"]
    for _ in range(2):
        browser.manager.gesture(browser.id, Gesture(kind="accept", question=first))
    assert eventually(lambda: browser.manager.question(browser.id))["message"] == "Two?"
    browser.manager.hand_back(browser.id)
    assert title(browser) == "true,false"


def test_a_password_that_a_prompt_asks_for_is_neither_recorded_nor_shown(browser):
    browser.show(button("prompt('Your password')"))
    click(browser)
    assert "walrus" not in repr(answer(browser, text="walrus4821"))
    browser.manager.hand_back(browser.id)
    assert title(browser) == "[secret]"


@BOTH_ENGINES
def test_typing_adds_to_any_field_with_no_keys_but_its_own(browser):
    browser.show("""<input id=a value=12><input id=b type=number value=12><input id=c type=email value=12>
        <textarea id=d>1\n2</textarea><div id=e contenteditable><p>1</p><p><b>2</b></p></div>
        <script>keys = ""; onkeydown = (event) => keys += event.key;
        onkeyup = () => document.title = [keys, a.value, b.value, c.value, d.value, e.lastChild.textContent]
        </script>""")
    for name in "abcde":
        browser.ok("TYPE_TEXT", selector=f"#{name}", text="34")
    assert title(browser) == "3434343434,1234,1234,1234,1 234,234"
