import shutil

import pytest

pytest.register_assert_rewrite("tests.executor.code.refactor.projects")

from tests.executor.code.refactor.projects import Project  # noqa: E402


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project")


@pytest.fixture
def no_servers(tmp_path, monkeypatch):
    """A PATH with git and nothing else."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))
    return folder
