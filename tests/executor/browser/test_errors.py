import socket

import pytest

from executor.browser.errors import BrowserError, Code
from tests.executor.browser.conftest import BOTH_ENGINES


@pytest.mark.parametrize(
    ("code", "category", "severity", "recoverable", "retryable", "action"),
    [
        ("BROWSER_LAUNCH_FAILED", "SYSTEM", "CRITICAL", False, False, "Check browser installation and"),
        ("SELECTOR_NOT_FOUND", "VALIDATION", "MEDIUM", True, False, "Verify element selector and wait"),
        ("ELEMENT_NOT_INTERACTABLE", "VALIDATION", "MEDIUM", True, False, "Wait for element to become"),
        ("PAGE_LOAD_TIMEOUT", "EXECUTION", "HIGH", True, True, "Check network connection and"),
        ("SCREENSHOT_FAILED", "EXECUTION", "LOW", True, True, "Verify screenshot directory"),
        ("COMMAND_FAILED", "INTEGRATION", "LOW", True, False, "Check system resources and retry"),
    ],
)
def test_standard_errors_are_graded_as_specified(code, category, severity, recoverable, retryable, action):
    error = BrowserError(Code(code), "message").standard().to_json()

    assert (error["category"], error["severity"], error["moduleId"]) == (category, severity, "executor")
    assert (error["recoverable"], error["retryable"]) == (recoverable, retryable)
    assert error["suggestedAction"].startswith(action)


def test_a_failed_command_still_shows_the_page(browser):
    browser.show("<p>here</p>")
    reply = browser.run("CLICK_ELEMENT", selector="#gone", timeout=50).response

    assert (reply.error.code, reply.error.cause.code) == ("SELECTOR_NOT_FOUND", "WRAPPED_ERROR")
    assert "<p>here</p>" in reply.dom
    assert reply.screenshot_id


def test_malformed_selectors_and_keys(browser):
    browser.show("<p>here</p>")
    for selector in ["p[", "xpath=//p[", "wrong=p", "p:nope", "role=button[", "  ", "##"]:
        assert browser.error("CLICK_ELEMENT", selector=selector).code == "INVALID_SELECTOR", selector
    assert browser.error("ASSERT_HIDDEN", selector="p[").code == "INVALID_SELECTOR"
    assert browser.error("PRESS_KEY", key="Nope").code == "INVALID_COMMAND"


@pytest.mark.parametrize(
    ("html", "action", "reason"),
    [
        ("<button id=x disabled>b</button>", "CLICK_ELEMENT", "it is disabled"),
        ("<button id=x hidden>b</button>", "CLICK_ELEMENT", "it is not visible"),
        ("<button id=x>b</button><p style=position:fixed;inset:0;margin:0>", "CLICK_ELEMENT", "covers it"),
        ("<p id=x>text</p>", "INPUT_TEXT", "it is not a text field"),
    ],
)
def test_an_element_that_cannot_be_used_says_why(browser, html, action, reason):
    browser.show(html)
    error = browser.error(action, selector="#x", text="t", timeout=0)

    assert error.code == "ELEMENT_NOT_INTERACTABLE"
    assert error.message.endswith(reason)


@BOTH_ENGINES
def test_a_selector_that_matches_several_elements_lists_them(browser):
    browser.show("<button id=keep>Keep</button><div><button onclick=this.remove()>Drop</button></div>")
    error = browser.error("CLICK_ELEMENT", selector="button")

    assert error.code == "SELECTOR_AMBIGUOUS"
    assert error.message.endswith('2 elements: #keep ("Keep"); body > div > button ("Drop")')
    assert "Drop" not in browser.ok("CLICK_ELEMENT", selector=error.details["matches"][1]["selector"]).dom


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_site_that_is_down_is_a_network_error(start, site, scheme):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        down = f"127.0.0.1:{reserved.getsockname()[1]}"
        browser = start(hosts=[site.host, down])

        assert browser.error("OPEN_PAGE", url=f"{scheme}://{down}/").code == "NETWORK_ERROR"
    assert "fine" in browser.show("fine").dom


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ({"action": "FLY"}, "action: unknown action 'FLY'"),
        ({"action": "OPEN_PAGE"}, "OPEN_PAGE needs the parameter url"),
        ({"action": "GET_DOM", "parameters": {"selecter": "p"}}, "parameters.selecter: unknown field"),
        ({"action": "UPLOAD", "parameters": {"selector": "p", "files": [{"path": "a"}]}}, "files[0].path"),
        ({"action": "BATCH", "parameters": {"steps": [{"action": "HOVER"}]}}, "steps[0]: HOVER needs"),
    ],
)
def test_a_malformed_command_names_its_fault(manager, command, message):
    error = manager.execute("any", command).error

    assert error.code == "INVALID_COMMAND"
    assert message in error.message
