"""scripts/install-browser, with stand-ins for Python and the package manager: nothing is downloaded."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "scripts/install-browser"
STAND_INS = {
    "python": """case "$2" in
        playwright) echo download >> "$CALLS"; [ "$WORKS" = download ] && touch "$CALLS.installed" ;;
        *) [ "$WORKS" = installed ] || [ -e "$CALLS.installed" ] || { echo "Run this" >&2; exit 1; }
           echo true ;;
    esac""",
    "apt-get": """[ "$1" = update ] && exit
        echo package >> "$CALLS"; [ "$WORKS" = package ] && touch "$CALLS.installed" """,
    "sudo": 'shift; exec "$@"',
}


@pytest.mark.parametrize(
    ("works", "tried"),
    [
        ("installed", []),
        ("download", ["download"]),
        ("package", ["download", "package"]),
        ("nothing", ["download", "package", "package"]),
    ],
)
def test_each_source_is_tried_in_turn(tmp_path, works, tried):
    for name, body in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    calls = tmp_path / "calls"
    calls.touch()
    env = {"PATH": f"{tmp_path}:{os.defpath}", "PYTHON": "python", "CALLS": str(calls), "WORKS": works}

    done = subprocess.run([SCRIPT], env=env, capture_output=True, text=True)

    assert calls.read_text().split() == tried
    assert (done.returncode, "Run this" in done.stderr) == ((1, True) if works == "nothing" else (0, False))
