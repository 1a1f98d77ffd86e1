"""Commands work where the locale's encoding is ASCII."""

import subprocess
import sys
from pathlib import Path

from tests.support.installation import new_installation
from tests.support.repos import make_repository, new_file_patch

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
PLAN = "hosts: [localhost]\nsteps:\n  - {action: ASSERT_TEXT, parameters: {text: Grüße}}\n"


def test_a_walkthrough_is_saved_and_a_proposal_is_shown(tmp_path):
    root = make_repository(tmp_path / "shop", {"walk.yaml": PLAN})
    (patch := tmp_path / "change.diff").write_text(new_file_patch("a.md"))
    with new_installation(tmp_path / "home") as installation:

        def run(*words):
            command = [Path(sys.executable).with_name("rice-factor"), *words]
            done = subprocess.run(command, cwd=root, env=installation.env | ASCII, capture_output=True)
            assert done.returncode == 0, done.stderr.decode()
            return done.stdout.decode()

        assert "a walkthrough of 1 step" in run("check", "walk", "front", "walk.yaml")
        run("submit", patch, "--title", "Grüße")
        assert "Grüße" in run("list")
