"""Props for tests of checks."""

import pytest

from executor.checks import Workspace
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


class Luck:
    """A cause of failure outside the copy. Put `command` before a check's; `test` fails without luck."""

    test = "import os\n\n\ndef test_luck():\n    assert os.environ['LUCK']\n"

    def __init__(self, script):
        self.script, self.command = script, f"sh {script}"
        self.restore()

    def run_out(self):
        self.script.write_text('exec env LUCK= "$@"')

    def restore(self):
        self.script.write_text('exec env LUCK=yes "$@"')


@pytest.fixture
def luck(tmp_path, monkeypatch):
    """Once it has run out, it comes back for the retry."""
    luck, fresh_copy = Luck(tmp_path / "luck.sh"), Workspace.fresh_copy
    monkeypatch.setattr(Workspace, "fresh_copy", lambda space: luck.restore() or fresh_copy(space))
    return luck
