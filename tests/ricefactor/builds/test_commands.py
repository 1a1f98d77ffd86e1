"""The real commands, and a real server that is killed."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.installation import BIN, Installation, eventually, new_installation
from tests.support.recipes import CODE, QUICK, code, write_recipe
from tests.support.repos import git, make_repository

EXAMPLE = Path(__file__).parents[3] / "examples" / "recipes"


def test_the_example_builds_through_every_gate_is_applied_and_runs(installation, tmp_path, scripted):
    root = make_repository(tmp_path / "shop", {})
    shutil.copytree(EXAMPLE, root / "recipes")
    before = git(root, "status", "--porcelain")
    agent = f"{shlex.quote(sys.executable)} recipes/scripted-agent/scripted_agent.py"
    command = ["build", "recipes", "--agent-command", agent, "--set", "mutants=1", "--json"]

    result = installation.run(*command, program="recipe-executor", cwd=root)

    build = json.loads(result.stdout)
    assert [(each["name"], each["error"]) for each in build["recipes"]] == [
        (name, None) for name in ("money", "invoice", "receipt")
    ]
    assert (result.returncode, build["status"]) == (0, "success")
    assert "[receipt] gates: pyright (no problems), ruff (no problems)" in result.stderr
    assert git(root, "status", "--porcelain") == before
    installation.json("approve", build["artifact"])
    installation.json("apply", build["artifact"])
    use = (
        "import invoice, receipt; i = invoice.Invoice(10); i.add('Tea', '4', 2); print(receipt.render(i, 14))"
    )
    printed = subprocess.check_output([sys.executable, "-B", "-c", use], cwd=root / "src", text=True)
    assert printed.splitlines()[-1] == "Total     8.80"
    plan = installation.json("plan", "recipes", program="recipe-executor", cwd=root)
    assert plan["groups"] == [["money"], ["invoice"], ["receipt"]]
    assert not any(recipe["rebuild"] for recipe in plan["recipes"])


def test_init_and_plan_need_no_repository_and_no_installation(tmp_path):
    fresh = Installation(tmp_path / "home")
    run = {"program": "recipe-executor", "cwd": tmp_path}

    assert len(fresh.json("init", "greeter", **run)["files"]) == 3
    assert "build: a new recipe" in fresh.run("plan", "greeter", **run).stdout
    (tmp_path / "greeter" / "components.json").write_text('{\n"name": }')
    assert "components.json:2" in fresh.json("plan", "greeter", status=1, **run)["error"]["message"]
    assert not list(fresh.home.iterdir())


def test_impl_turns_an_approved_plan_into_a_diff(installation, tmp_path, scripted):
    root = make_repository(tmp_path / "shop")
    payload = {"target": "maths.py", "steps": ["Double"]}
    plan = json.dumps({"artifact_type": "ImplementationPlan", "artifact_version": "1.0", "payload": payload})
    submitted = installation.json("submit", "-", input=plan, cwd=root)
    scripted.play(implementer={"write": {"$target": CODE}})
    command = ["impl", "maths.py", "--agent-command", scripted.command]
    assert installation.json(*command, cwd=root, status=1)["error"]["code"] == "NOT_APPROVED"
    installation.json("approve", submitted["id"])

    diff = installation.json(*command, cwd=root)

    assert (diff["type"], diff["status"], diff["files"]) == ("Diff", "pending", ["maths.py"])


@pytest.fixture
def one_process(tmp_path):
    with new_installation(tmp_path / "home", scaled=False) as made:
        yield made


def test_a_build_survives_a_killed_server(one_process, tmp_path, scripted):
    installation = one_process
    root = make_repository(tmp_path / "shop", {"recipes/recipes.toml": QUICK})
    write_recipe(root / "recipes", "twice")
    scripted.play(reviewer=[{"sleep": 1000}, {"say": {"issues": []}}])
    installation.env["RICEFACTOR_AGENT_COMMAND"] = scripted.command
    token, server = installation.token("owner", "admin"), installation.up("--repo", root)
    build = installation.client(token).post("/builds", json={"repo": "shop", "path": "recipes"}).json()
    eventually(lambda: scripted.calls("reviewer"))
    children = psutil.Process(server.pid).children(recursive=True)

    server.kill()
    server.wait()

    assert children
    eventually(lambda: not any(map(is_alive, children)))
    installation.up()
    ended = installation.client(token).get(f"/builds/{build['id']}", params={"wait": 60}).json()
    assert (ended["status"], ended["recipes"][0]["status"]) == ("success", "built")
    assert scripted.roles() == ["test_generator", "implementer", "reviewer", "reviewer", "validator"]
    assert not list(installation.home.glob("worktrees/build-*"))


def test_a_killed_command_goes_on_when_it_is_run_again(one_process, tmp_path, scripted):
    root = make_repository(tmp_path / "shop", {"recipes/recipes.toml": QUICK})
    write_recipe(root / "recipes", "twice")
    scripted.play(implementer=[{"sleep": 1000}, code()])
    command = ["build", "recipes", "--agent-command", scripted.command]
    with subprocess.Popen([BIN / "recipe-executor", *command], cwd=root, env=one_process.env) as first:
        try:
            eventually(lambda: scripted.calls("implementer"))
        finally:
            first.kill()

    build = one_process.json(*command, program="recipe-executor", cwd=root)

    assert {each["id"] for each in one_process.json("list")["items"]} == {build["id"], build["artifact"]}
    assert len(scripted.calls("test_generator")) == 1


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
