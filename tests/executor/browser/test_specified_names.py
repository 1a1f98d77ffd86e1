"""The library takes the specification's configuration and commands as they are written."""

import json

import pytest

from executor.browser.config import ExecutorConfig, SessionConfig
from executor.browser.errors import BrowserError
from executor.browser.manager import SessionManager
from executor.browser.session import Hooks

SPECIFIED = {
    "moduleId": "executor",
    "version": "1.0.0",
    "enabled": True,
    "browser": {"type": "chromium", "headless": True, "sessionTTL": 1_800_000, "maxSessions": 10},
    "logging": {
        "level": "INFO",
        "prefix": "[Executor]",
        "includeTimestamp": True,
        "includeSessionId": True,
        "includeModuleId": True,
        "structured": True,
    },
    "performance": {
        "maxConcurrentOperations": 10,
        "cacheEnabled": False,
        "cacheTTLMs": 0,
        "metricsEnabled": True,
    },
}


def test_the_specified_configuration_and_calls(tmp_path):
    lines = []
    config = ExecutorConfig.model_validate(SPECIFIED | {"screenshots": {"directory": tmp_path}})
    with SessionManager(config) as manager:
        hooks = Hooks(on_log=lambda level, line: lines.append(json.loads(line)))
        own = manager.create_session("flow", SessionConfig(metadata={"ticket": 7}), hooks=hooks)
        assert manager.get_executor_session("flow").metadata == {"ticket": 7}

        command = {"sessionId": "flow", "action": "GET_DOM", "parameters": {}}
        assert manager.execute(command).success and manager.execute(own, command).success
        assert "another session" in manager.execute(own, command | {"sessionId": "other"}).error.message

        shot = manager.capture_screenshot("flow", "CLICK_ELEMENT")
        assert "CLICK_ELEMENT" in shot and list(tmp_path.rglob(f"{shot}.png"))
        assert "opened with no hosts" in manager.open_page(own, "http://127.0.0.1:9/").error.message
    assert lines[0].keys() == {"timestamp", "moduleId", "sessionId", "level", "message"}


def test_an_executor_that_is_switched_off_opens_nothing():
    with (
        SessionManager(ExecutorConfig(enabled=False)) as manager,
        pytest.raises(BrowserError, match="switched off"),
    ):
        manager.create_session()
