import pytest

from recipes.challenges import judging


@pytest.fixture
def one_run_a_side(monkeypatch):
    """Leave out the repeated runs that guard against luck, where a test is about something else."""
    monkeypatch.setattr(judging, "_RUNS", 1)
