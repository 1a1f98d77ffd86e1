import pytest

from executor.code.port import ExecutionMode
from ricefactor.artifacts.running import start_run


@pytest.fixture
def run(agent):
    """Run an artifact to its end, and return the run."""

    def run(artifact, mode="apply", commit=False):
        started = start_run(agent, artifact, ExecutionMode(mode), commit=commit)
        started.refresh_from_db()
        artifact.refresh_from_db()
        return started

    return run
