"""Finds the agent that `prove --agent` names. Importing it loads no Django.

A named agent is in the user's own installation, which a proof never opens. So this module also runs as a
child process, which reads the agent there and prints it to a pipe.
"""

import json
import os
import subprocess
import sys
from typing import Any

from executor.agents import PRESETS
from ricefactor.cli.boot import migrate, setup_django
from ricefactor.lib.errors import Refusal
from ricefactor.lib.home import home_path


def read_named_agent(name: str) -> dict[str, Any]:
    """Return an agent of the user's installation, or else the preset of that name.

    Call it before this process is pointed at the proof's private installation.
    """
    is_installed = (home_path() / "migrate.lock").exists() or os.environ.get("RICEFACTOR_DATABASE_URL")
    if is_installed and (stored := _ask_installation(name)):
        return stored
    if name not in PRESETS:
        raise Refusal(
            "NOT_SET_UP",
            f"--agent: there is no agent {name[:50]}. Name a preset ({', '.join(PRESETS)}), "
            "or add one with `rice-factor agent add`.",
        )
    return {"name": name, "preset": name}


def _ask_installation(name: str) -> dict[str, Any]:
    """REDIS_URL and DATABASE_URL may be those of the project in which the proof runs."""

    def ask(*without: str) -> subprocess.CompletedProcess[str]:
        env = {key: value for key, value in os.environ.items() if key not in without}
        command = [sys.executable, "-P", "-m", __name__, name]
        return subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")

    child = ask("REDIS_URL")
    if child.returncode and "DATABASE_URL" in os.environ and (home_path() / "db.sqlite3").exists():
        child = ask("REDIS_URL", "DATABASE_URL")
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2]
        raise Refusal("NOT_SET_UP", f"The agents in {home_path()} could not be read. {cause}")
    return dict(json.loads(child.stdout))


def _stored(name: str) -> dict[str, Any]:
    setup_django()
    migrate(unattended=True)
    from django.forms import model_to_dict

    from ricefactor.builds.models import Agent
    from ricefactor.lib.sealing import unseal

    if (agent := Agent.objects.filter(name=name).first()) is None:
        return {}
    return {
        **model_to_dict(agent, exclude=["id"]),
        "key": unseal(agent.sealed_key) if agent.sealed_key else "",
    }


if __name__ == "__main__":
    json.dump(_stored(sys.argv[1]), sys.stdout)
