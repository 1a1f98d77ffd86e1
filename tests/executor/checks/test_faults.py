"""A step that meets an error is a fault, however the error was reached."""

import sys
from datetime import UTC, datetime

import pytest

from executor.browser import BrowserConfig, ExecutorConfig, SessionManager, find_browser
from executor.checks.differences import fault_after
from executor.checks.faults import Fault, faults_in
from executor.checks.serve import AppStoppedError
from executor.checks.walk import parse_walkthrough, visit_app, walk
from executor.sandbox import Sandbox
from tests.support.pages import APP
from tests.support.sandbox import needs_sandbox

pytestmark = [needs_sandbox, pytest.mark.skipif(not find_browser(), reason="no browser is installed")]
COMMAND = [sys.executable, "-c", APP]


def plan(*steps):
    """A step is a path to open, a selector to click, or a whole command."""

    def command(step):
        if isinstance(step, dict):
            return step
        if step.startswith("/"):
            return {"action": "OPEN_PAGE", "parameters": {"url": f"http://localhost:8000{step}"}}
        return {"action": "CLICK", "parameters": {"selector": step, "timeout": 5000}}

    return parse_walkthrough({"hosts": ["localhost:8000"], "steps": [command(step) for step in steps]})


@pytest.fixture(scope="module")
def manager():
    with SessionManager(ExecutorConfig(browser=BrowserConfig(still_images=True))) as manager:
        yield manager


@pytest.fixture(scope="module")
def see(manager, tmp_path_factory):
    """The last step's visit, while the app gives this answer at /next."""

    def see(answer, *steps):
        folder = tmp_path_factory.mktemp("app")
        (folder / "next").write_text(answer)
        options = {"cwd": folder, "log": lambda _: None, "cancelled": lambda: False}
        return visit_app(
            manager, Sandbox(writable=[folder]), COMMAND, plan(*steps), datetime.now(UTC), **options
        )[-1]

    return see


@pytest.fixture(scope="module")
def working(see):
    return see("200", "/next")


@pytest.mark.parametrize(
    ("answer", "steps", "message"),
    [
        ("403", ["/next"], "The page is an error, with status 403."),
        ("404", ["/", "#link"], "The page is an error, with status 404."),
        ("502", ["/", "#post"], "The page is an error, with status 502."),
        ("500", ["/", "#fetch"], "The app answered with an error: POST http://localhost:8000/next: 500"),
        ("blank", ["/next"], "The page is blank."),
        ("hang up", ["/", "#link"], "The page could not be loaded."),
        ("exit", ["/", "#fetch"], "The app stopped during the walk."),
    ],
)
def test_an_error_that_the_base_does_not_have_is_fatal(see, working, answer, steps, message):
    assert fault_after(working, see(answer, *steps)) == Fault(message, fatal=True)


def test_only_the_same_4xx_on_both_sides_may_be_intended(see, working):
    missing, crashing = see("404", "/next"), see("500", "/next")
    assert not fault_after(missing, missing).fatal
    for before, after in ((missing, crashing), (crashing, missing), (crashing, crashing), (None, missing)):
        assert fault_after(before, after).fatal
    assert [fault_after(before, working) for before in (None, crashing, working)] == [None] * 3


ASSERTION = {"action": "ASSERT_TEXT", "parameters": {"text": "Shop"}}


@pytest.mark.parametrize(
    ("answer", "steps", "faults"),
    [
        (
            "500",
            ["/next", ASSERTION],
            [(1, "The app answered with an error: GET http://localhost:8000/next: 500")],
        ),
        ("404", ["/", "#link", "/"], [(2, "The page is an error, with status 404.")]),
        ("404", ["/next", ASSERTION], []),
        ("blank", ["/next"], [(1, "The page is blank.")]),
        ("hang up", ["/", "#link"], [(2, "The page could not be loaded.")]),
    ],
)
def test_a_walk_with_no_base_finds_errors_too(manager, tmp_path, answer, steps, faults):
    (tmp_path / "next").write_text(answer)
    result = walk(Sandbox(writable=[tmp_path]), COMMAND, plan(*steps), cwd=tmp_path, manager=manager)
    assert (result.error, list(faults_in(result.steps))) == (None, faults)


def test_a_walk_with_no_base_fails_if_the_app_stops(manager, tmp_path):
    (tmp_path / "next").write_text("exit")
    with pytest.raises(AppStoppedError):
        walk(Sandbox(writable=[tmp_path]), COMMAND, plan("/", "#link"), cwd=tmp_path, manager=manager)
