"""Kills during recipe builds. The agent is scripted; the sandbox and the test runs are real."""

import json
import time

from tests.faults.stage import require_gone
from tests.support.installation import eventually
from tests.support.recipes import QUICK, ScriptedAgent, write_recipe
from tests.support.repos import git, make_repository


def scripted_agent(folder):
    """An agent that is slow enough to be caught at work."""
    agent = ScriptedAgent(folder)
    script = agent.folder / "script.json"
    steps = json.loads(script.read_text())
    agent.play({role: [step | {"sleep": 0.4} for step in steps[role]] for role in steps})
    return agent


def kill_builds(stage, agent, rounds):
    root = stage.folder / "built"
    for number in range(rounds):
        write_recipe(root / "recipes", f"double{number}")
    make_repository(root, {"recipes/recipes.toml": QUICK})
    stage.call("POST", "/repos", name="built", path=str(root))
    for number in range(rounds):
        _kill_one(stage, agent, f"recipes/double{number}")
        assert git(root, "status", "--porcelain") == "", "the build wrote to the user's tree"
        assert len(stage.call("GET", "/artifacts?repo=built")["items"]) == number + 1


def _kill_one(stage, agent, path):
    """Strike a random moment after the agent's first, second or third call began."""
    calls = len(agent.calls()) + stage.random.randint(1, 3)
    build = stage.call("POST", "/builds", repo="built", path=path)
    eventually(lambda: len(agent.calls()) >= calls)
    time.sleep(stage.random.uniform(0, 0.6))
    [run] = stage.call("GET", f"/runs?subject_id={build['id']}")["items"]
    children = [child for process in stage.executors for child in stage.kill(process)]
    stage.tally["SIGKILL: child processes of builds that had to end"] += len(children)
    stage.revive()

    def is_picked_up():
        return any("this is attempt" in line for line in stage.call("GET", f"/runs/{run['id']}")["logs"])

    stage.await_pick_up(lambda: is_picked_up() or stage.is_idle())
    stage.tally["SIGKILL: builds hit"] += is_picked_up()
    require_gone(children)
    eventually(stage.is_idle, 180)
    build = stage.call("GET", f"/builds/{build['id']}")
    assert (build["status"], bool(build["artifact"])) == ("success", True), build
