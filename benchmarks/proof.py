"""Test proof and before-and-after comparison, through the API of a real server.

    python -m benchmarks.proof time
    python -m benchmarks.proof faults
    python -m benchmarks.proof fixes CLONE_OF_CLICK
    python -m benchmarks.proof pages
    python -m benchmarks.proof app CLONE_OF_FLASK

time: a pytest run of five seconds, on a change that has a proving test. The command is timed alone, and the
proposal from submission to its status and to its whole proof. The first proposal, which runs the base, is
left out.

faults: a pytest suite of 20 files that take a second each, and a change to ten functions in ten modules.
It is proposed with planting off, with tests that catch all ten faults, and with tests that miss one of them.

fixes: the ten newest commits with "fix" in their message that change both source and tests. Each is proposed
on its parent. Its proving tests must be those that pass on the commit and fail on the parent with the
commit's tests, as pytest itself lists them.

pages: every change in tests/support/pages.py, and 50 comparisons of a page with all its clocks and
animations against itself.

app: changes to Flask's tutorial application, served in the sandbox.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from base64 import b64encode
from datetime import datetime
from pathlib import Path
from typing import Any

from benchmarks.apply import Api, checkout, git, server
from tests.support.pages import ALL_RESTLESS, CHANGES, comparing
from tests.support.repos import make_repository

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=src {sys.executable} -m pytest -q -p no:cacheprovider"
CSS, LOGIN = "flaskr/static/style.css", "flaskr/templates/auth/login.html"
APP_CHANGES = [
    (CSS, "  background: #eee;", "  background: #ededed;"),
    (CSS, "max-width: 960px;", "max-width: 958px;"),
    (CSS, "font-family: serif;", "font-family: monospace;"),
    (LOGIN, '<input type="submit" value="Log In">', ""),
    (LOGIN, '<label for="password">', "<label>"),
    ("flaskr/auth.py", "Incorrect username.", "Incorrect user name."),
]


def proof_of(api: Api, artifact: dict[str, Any]) -> Any:
    return api(f"/artifacts/{artifact['id']}/checks?wait=60")


def timing() -> None:
    test = "import time\nfrom calc import one\n\n\ndef test_slow():\n    time.sleep(5)\n"
    with server() as (folder, _, api):
        root = make_repository(folder / "calc", {"src/calc.py": "one = 0\n", "tests/test_calc.py": test})
        api("/repos", name="calc", path=str(root))
        api("/repos/calc/checks", name="tests", command=f"{PYTEST} --junitxml=j.xml", junit="j.xml")
        rows = []
        for number in range(4):
            began = time.perf_counter()
            subprocess.run(f"{PYTEST}", shell=True, cwd=root, check=True, capture_output=True)
            alone = time.perf_counter() - began
            added = f"def test_{number}():\n    assert one == 1\n\n\ndef test_slow"
            edits = [
                {"path": "src/calc.py", "old": "0", "new": "1"},
                {"path": "tests/test_calc.py", "old": "def test_slow", "new": added},
            ]
            began = time.perf_counter()
            artifact = api("/artifacts", repo="calc", edits=edits)
            assert api(f"/artifacts/{artifact['id']}?wait=60")["checks"][0]["status"] == "passed"
            verdict = time.perf_counter() - began
            assert proof_of(api, artifact)["checks"][0]["tests"]["proving"]
            rows.append((verdict / alone, (time.perf_counter() - began) / alone))
    first, whole = map(statistics.median, zip(*rows[1:], strict=True))
    print(f"First verdict: {first:.2f} times the command (target: at most 1.2)")
    print(f"Whole proof: {whole:.2f} times (target: at most 2.3)")


def faults() -> None:
    rule = "def allows_{0}(size):\n    return size >= {0}\n"
    slow = "import time\nfrom rule_{0} import *\n\n\ndef test_slow():\n    time.sleep(1)\n"
    files = {f"src/rule_{n}.py": "# Rules\n" for n in range(10, 30)}
    files |= {f"tests/test_rule_{n}.py": slow.format(n) for n in range(10, 30)}
    command = f"{PYTEST} --junitxml=j.xml"
    with server() as (folder, _, api):
        api("/repos", name="rules", path=str(make_repository(folder / "rules", files)), detect=False)
        for label, budget, weak in (("Off", 0, 0), ("All caught", None, 0), ("One missed", None, 19)):
            check = {"command": command, "select": f"{command} {{files}}", "junit": "j.xml"}
            api("/repos/rules/checks", name="tests", fault_budget=budget, **check)
            edits = []
            for n in range(10, 20):
                test = f"def test_rule():\n    assert allows_{n}({n + (n == weak)})\n\n\ndef test_slow"
                edits.append({"path": f"src/rule_{n}.py", "old": "# Rules\n", "new": rule.format(n)})
                edits.append({"path": f"tests/test_rule_{n}.py", "old": "def test_slow", "new": test})
            began = time.perf_counter()
            artifact = api("/artifacts", repo="rules", edits=edits, title=label)
            while api(f"/artifacts/{artifact['id']}?wait=60")["checks"][0]["status"] != "passed":
                time.sleep(0.05)
            verdict = time.perf_counter() - began
            while (result := (proof := proof_of(api, artifact))["checks"][0])["is_planting"]:
                pass
            print(f"{label}: the first verdict after {verdict / result['seconds']:.2f} times the check")
            for planting in proof["plantings"]:
                run = api(f"/runs/{planting['run_id']}?wait=60")
                start, end = (datetime.fromisoformat(run[key]) for key in ("created_at", "finished_at"))
                ratio = (end - start).total_seconds() / result["seconds"]
                met = "met" if ratio <= 3 and not result["mutants"]["not_tried"] else "MISSED"
                print(f"  {planting['output']} {ratio:.2f} times its {result['seconds']:.1f} s (3: {met})")
            print(f"  Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors")
            api(f"/artifacts/{artifact['id']}/reject", reason="Measured.")


def passing(root: Path, files: list[str]) -> set[str]:
    """The tests that pytest reports as passed, named as in its JUnit report."""
    command = f"{PYTEST} -rp --continue-on-collection-errors {' '.join(files)}"
    env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
    output = subprocess.run(command, shell=True, cwd=root, env=env, capture_output=True, text=True).stdout
    found = re.findall(r"^PASSED (\S+)\.py::((?:\w+::)*)(.*)$", output, re.MULTILINE)
    return {
        ".".join([path.replace("/", "."), *filter(None, owners.split("::"))]) + f"::{name}"
        for path, owners, name in found
    }


def fixes(source: Path) -> None:
    agreed = tried = 0
    with server() as (folder, _, api):
        for commit in git(source, "log", "--no-merges", "-i", "--grep=fix", "--format=%h").decode().split():
            paths = (
                git(source, "diff", "--name-only", "--diff-filter=M", f"{commit}^", commit).decode().split()
            )
            files = [path for path in paths if re.fullmatch(r"tests/test_\w+\.py", path)]
            if not (files and any(path.startswith("src/") for path in paths)):
                continue
            root = checkout(source, commit, folder / commit)
            now = passing(root, files)
            git(root, "checkout", "--quiet", f"{commit}^", "--", "src")
            expected = now - passing(root, files)
            git(root, "reset", "--quiet", "--hard", f"{commit}^")
            api("/repos", name=commit, path=str(root))
            command = f"{PYTEST} --junitxml=j.xml {' '.join(files)}"
            api(f"/repos/{commit}/checks", name="tests", command=command, junit="j.xml")
            patch = b64encode(git(source, "diff", f"{commit}^", commit)).decode()
            tests = proof_of(api, api("/artifacts", repo=commit, patch_base64=patch))["checks"][0]["tests"]
            same = tests["compared"] and set(tests["proving"]) == expected
            print(
                f"{commit}: {len(tests['proving'])} proving, {len(expected)} fail directly",
                "" if same else "DIFFERENT",
            )
            agreed, tried = agreed + same, tried + 1
            if tried == 10:
                break
    print(f"The same tests for {agreed} of {tried} commits")


def pages() -> None:
    with comparing() as compare:
        missed = [
            kind
            for kind, (page, old, new) in CHANGES.items()
            if not compare(page.format(old), page.format(new)).found
        ]
        print(f"{len(CHANGES) - len(missed)} of {len(CHANGES)} changes are found", *missed)
        runs = [compare(ALL_RESTLESS, ALL_RESTLESS) for _ in range(50)]
        print(f"{sum(not (run.found or run.unseen) for run in runs)} of 50 runs with no change are the same")


def app(source: Path) -> None:
    flask = f"{sys.executable} -m flask --app flaskr"
    steps = [
        {"action": "OPEN_PAGE", "parameters": {"url": "http://localhost:8000/auth/login"}},
        *(
            {"action": "INPUT_TEXT", "parameters": {"selector": f"#{name}", "text": "x"}}
            for name in ("username", "password")
        ),
        {"action": "PRESS_KEY", "parameters": {"key": "Enter"}},
    ]
    with server() as (folder, _, api):
        root = make_repository(folder / "flaskr")
        shutil.copytree(source / "examples/tutorial/flaskr", root / "flaskr")
        api("/repos", name="flaskr", path=str(root))
        api("/repos/flaskr/environment", serve_command=f"{flask} init-db && {flask} run --port $PORT")
        api("/repos/flaskr/walkthroughs", name="Log in", plan={"hosts": ["localhost:8000"], "steps": steps})
        for path, old, new in [*APP_CHANGES, (CSS, "html {", "/* Nothing that shows. */\nhtml {")]:
            artifact = api("/artifacts", repo="flaskr", edits=[{"path": path, "old": old, "new": new}])
            print(f"{proof_of(api, artifact)['comparisons'][0]['verdict']:10} {old} -> {new!r}")


if __name__ == "__main__":
    commands = {"time": timing, "faults": faults, "fixes": fixes, "pages": pages, "app": app}
    commands[sys.argv[1]](*map(Path, sys.argv[2:]))
