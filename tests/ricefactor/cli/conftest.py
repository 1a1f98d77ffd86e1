import json
from importlib import import_module

import pytest
from click.testing import CliRunner

from ricefactor.cli.main import main
from ricefactor.runs.log import RunLog


@pytest.fixture
def cli(repo, monkeypatch):
    """Run `rice-factor` in this process, inside `repo`. With --json, returns the document; else the text."""
    monkeypatch.chdir(repo.root)
    monkeypatch.setattr(RunLog, "echo", None)
    monkeypatch.setattr(import_module("ricefactor.cli.invocation"), "migrate", lambda **_: None)

    def cli(*args, status=0, input=None):
        result = CliRunner().invoke(main, [str(arg) for arg in args], input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in args else result.output

    return cli
