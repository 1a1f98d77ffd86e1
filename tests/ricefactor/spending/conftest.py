"""An agent that calls a loopback mock of its model once in each step, for $0.0075."""

import sys

import pytest

from ricefactor.builds.agents import add_agent
from tests.support.models import ScriptedModel

TEAM_KEY = "dummy-key-of-the-team"
#: What the mock's answer costs at the default prices: 1,000 tokens in, and 100 out.
ONE_CALL = 0.0075
_POST = "import sys, urllib.request as u; u.urlopen(sys.argv[1], sys.argv[2].encode()).read()"
CALL_MODEL = f"""{sys.executable} -S -c '{_POST}' $OPENAI_BASE_URL/responses '{{"model": "m1"}}'"""


@pytest.fixture
def model():
    with ScriptedModel() as server:
        yield server


@pytest.fixture
def add_coder(owner, model, tmp_path):
    """Adds the agent `coder`. After calling its model it runs `then`."""

    def add(then="date +%N > made", key=TEAM_KEY, **values):
        (path := tmp_path / "coder.sh").write_text(f"prompt=$(cat); {CALL_MODEL}\n{then}")
        return add_agent(owner, "coder", key, command=f"/bin/sh {path}", **{"model_url": model.url, **values})

    return add
