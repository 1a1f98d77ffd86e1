"""The commands in docs/tutorial.md, run in one shell, print what the tutorial shows."""

import re
import subprocess
from pathlib import Path

from tests.support.installation import BIN
from tests.support.sandbox import needs_sandbox

TUTORIAL = Path(__file__).parents[3] / "docs/tutorial.md"
MARK = "=== next command ==="


@needs_sandbox
def test_each_command_prints_what_the_tutorial_shows(installation, tmp_path):
    installation.up(workers=1)
    text = TUTORIAL.read_text().replace("127.0.0.1:8000", installation.url.removeprefix("http://"))
    session = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL))
    steps = [step.splitlines() for step in re.split(r"(?m)^\$ ", session)[1:]]
    assert len(steps) > 20

    env = installation.env | {"PATH": f"{BIN}:{installation.env['PATH']}"}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "Reader", f"GIT_{role}_EMAIL": "reader@example.com"}
    script = "exec 2>&1\n" + "".join(f"{command}\necho '{MARK}'\n" for command, *_ in steps)
    done = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300
    )

    for (command, *shown), printed in zip(steps, done.stdout.split(f"{MARK}\n")[:-1], strict=True):
        assert shown or not printed, f"{command}\n{printed}"
        for line in shown:
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert re.search(rf"(?m)^{pattern} *$", printed), f"{command}\n{printed}"
