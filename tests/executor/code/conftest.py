import os

import pytest


@pytest.fixture(autouse=True)
def plain_git(monkeypatch):
    """git with none of the developer's settings, and so with no identity."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
