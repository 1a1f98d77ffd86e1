"""The production set-up of docs/deploying.md, and what a wrong one is told."""

import os
import re
import secrets
import subprocess
import sys
from pathlib import Path

from tests.support.installation import Installation
from tests.support.services import free_port

CHECKOUT = Path(__file__).parents[2]
MANUAL = (CHECKOUT / "docs" / "deploying.md").read_text()


def test_the_documented_production_set_up_passes_the_deploy_check(tmp_path):
    env = dict(re.findall(r"^export (\w+)=(\S+)", MANUAL, re.MULTILINE))
    assert {f"RICEFACTOR_{name}" for name in ("DATABASE_URL", "REDIS_URL", "URL", "SECRET_KEY")} <= env.keys()
    env |= {"RICEFACTOR_HOME": str(tmp_path), "RICEFACTOR_SECRET_KEY": secrets.token_urlsafe(48)}
    command = [sys.executable, CHECKOUT / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]

    result = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)

    assert result.stdout + result.stderr == "System check identified no issues (0 silenced).\n"


def test_a_database_that_does_not_answer_is_named_without_its_password(tmp_path):
    url = f"postgresql://someone:hunter2@127.0.0.1:{free_port()}/ricefactor"

    result = Installation(tmp_path, DATABASE_URL=url).run("up", "--port", 0)

    assert result.returncode == 1
    assert "Connection refused" in result.stderr
    assert "Traceback" not in result.stderr and "hunter2" not in result.stderr
