"""Without a sandbox its tests are skipped, visibly. In CI they fail."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(("ci", "status", "said"), [("true", 1, "CI runs every test"), ("", 0, "1 skipped")])
def test_a_sandbox_test_on_a_machine_without_one(ci, status, said, tmp_path):
    (tmp_path / "test_one.py").write_text(
        "from tests.support.sandbox import needs_sandbox\n\n@needs_sandbox\ndef test_it():\n    pass\n"
    )
    env = os.environ | {"CI": ci, "PATH": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "--rootdir", tmp_path, tmp_path]

    done = subprocess.run(command, cwd=Path(__file__).parents[1], env=env, capture_output=True, text=True)

    assert (done.returncode, said in done.stdout) == (status, True), done.stdout + done.stderr
