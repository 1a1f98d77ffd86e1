import pytest

from executor.sandbox import probe
from tests.support.recipes import QUICK, ScriptedAgent, write_recipe


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """A scripted agent, set as the server's own."""
    if not (sandbox := probe()).available:
        pytest.skip(f"Builds need the sandbox. {sandbox.reason}")
    made = ScriptedAgent(tmp_path / "agent")
    monkeypatch.setenv("RICEFACTOR_AGENT_COMMAND", made.command)
    return made


@pytest.fixture
def recipes(repo):
    """The repository's folder of recipes, which holds one."""
    write_recipe(repo.root / "recipes", "twice")
    (repo.root / "recipes" / "recipes.toml").write_text(QUICK)
    return repo.root / "recipes"
