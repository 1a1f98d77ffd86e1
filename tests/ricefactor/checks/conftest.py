"""Props for tests of checks."""

import pytest

from ricefactor.checks import configuration
from tests.ricefactor.pages.conftest import as_user

__all__ = ["as_user"]


@pytest.fixture
def add_check(owner, repo):
    def add(command, name="tests", **options):
        return configuration.save_check(owner, repo, name, command=command, **options)

    return add


@pytest.fixture
def no_sandbox(tmp_path, monkeypatch):
    """A machine whose kernel will not let bubblewrap run."""
    program = tmp_path / "bin" / "bwrap"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho 'No permissions to create a namespace' >&2\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
