import pytest

from executor.browser.commands import parse_command
from executor.browser.config import ExecutorConfig, SessionConfig
from executor.browser.discovery import find_browser, install_hint
from executor.browser.manager import SessionManager
from executor.browser.session import Hooks
from tests.executor.browser.site import Site

BOTH_ENGINES = pytest.mark.parametrize("engine", ["chromium", "firefox"])


class Driver:
    """One session, with short ways to send it commands."""

    def __init__(self, manager, site, options):
        self.manager, self.site, self.log = manager, site, []
        screenshots = {"directory": None, **options.pop("screenshots", {})}
        config = SessionConfig(**{"hosts": [site.host], "screenshots": screenshots, **options})
        hooks = Hooks(on_log=lambda level, line: self.log.append(line))
        self.id = manager.create_session(config=config, hooks=hooks)

    def run(self, action, **parameters):
        return self.manager.run(self.id, parse_command({"action": action, "parameters": parameters}))

    def ok(self, action, **parameters):
        response = self.run(action, **parameters).response
        assert response.success, response.error
        return response

    def error(self, action, **parameters):
        response = self.run(action, **parameters).response
        assert not response.success
        return response.error

    def show(self, html):
        return self.ok("OPEN_PAGE", url=self.site.page(f"<!doctype html>{html}"))


def step(action, **parameters):
    return {"action": action, "parameters": parameters}


@pytest.fixture(scope="package")
def manager():
    with SessionManager(ExecutorConfig(log_level="DEBUG")) as shared:
        yield shared


@pytest.fixture
def site():
    with Site() as server:
        yield server


@pytest.fixture
def other_site():
    with Site() as server:
        yield server


@pytest.fixture
def engine():
    return "chromium"


@pytest.fixture
def start(manager, site, engine):
    """Opens sessions that may reach `site`, and closes them afterwards."""
    if engine != "chromium" and not find_browser(engine):
        pytest.skip(install_hint(engine))
    yield lambda **options: Driver(manager, site, {"browser": engine, **options})
    for session_id in manager.list_active_sessions():
        manager.destroy_session(session_id)


@pytest.fixture
def browser(start):
    return start()
