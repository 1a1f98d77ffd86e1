"""A team's set-up: two servers that do not have the repositories, and two workers of which one does."""

from types import SimpleNamespace

import pytest

from tests.support.installation import announcement, new_installation
from tests.support.namespaces import with_tmpfs
from tests.support.repos import make_repository


@pytest.fixture(scope="package")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    (trees := folder / "trees").mkdir()
    blind = with_tmpfs(trees)
    env = {"RICEFACTOR_TRUSTED_PROXIES": "127.0.0.1", "RICEFACTOR_BROWSER_MAX_SESSIONS": "2"}
    with new_installation(folder / "home", scaled=True, **env) as installation:
        workers = [
            installation.launch("worker", RICEFACTOR_BROWSER_CONCURRENCY="1", wrapper=wrapper)
            for wrapper in ((), blind)
        ]
        token, servers = installation.token("lead", "admin"), []
        for _ in range(2):
            installation.up(wrapper=blind)
            servers.append(installation.client(token))
        names = [announcement(worker, "is ready").split()[1] for worker in workers]
        yield SimpleNamespace(
            installation=installation, trees=trees, servers=servers, token=token, workers=names
        )
        assert "Traceback" not in installation.output()


@pytest.fixture
def root(team, tmp_path):
    """A repository, registered under its folder's name."""
    made = make_repository(team.trees / tmp_path.name)
    answer = team.servers[0].post("/repos", json={"name": made.name, "path": str(made)})
    assert answer.status_code == 200, answer.text
    return made
