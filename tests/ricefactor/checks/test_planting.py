"""Planted faults on a proposal: when they run, what they hold up, and where they are shown."""

import json
import subprocess
from datetime import timedelta

import pytest
from django.utils import timezone

from executor.code import Edit
from ricefactor.approvals import gate
from ricefactor.approvals.actions import approve, reject
from ricefactor.artifacts.actions import Submission, revise, submit
from ricefactor.checks import actions, configuration
from ricefactor.checks.summary import markdown_of, summary_of
from ricefactor.checks.verdict import verdict_of
from ricefactor.forges.statuses import proof_status
from ricefactor.mcp.feedback import Feedback
from ricefactor.runs.execution import execute
from ricefactor.runs.models import Run, Worker
from tests.ricefactor.cli.conftest import cli
from tests.ricefactor.cli.test_prove import COMMAND, env
from tests.support.planting import RUN, RUNNER
from tests.support.repos import git, make_repository
from tests.support.sandbox import needs_sandbox

__all__ = ["cli", "env"]
pytestmark = needs_sandbox
FILES = {"run.py": RUNNER, "shop.py": "# Rules\n", "tests/test_shop.py": "from shop import *\n"}
RULES = "def adult(age):\n    return age >= 18\n\n\ndef total(a, b):\n    return a + b\n"
TESTS = "assert total(1, 2) == 3\nadult(18)\n"
EDITS = [Edit("shop.py", "# Rules\n", RULES), Edit("tests/test_shop.py", "*\n", f"*\n{TESTS}")]
CHECK = {"command": f"{RUN} tests/test_shop.py", "select": f"{RUN} {{files}}", "junit": "junit.xml"}
SURVIVOR = {"path": "shop.py", "line": 2, "before": ">=", "after": ">"}


@pytest.fixture
def propose(agent, repo, add_check):
    for path, text in FILES.items():
        (repo.root / path).parent.mkdir(exist_ok=True)
        (repo.root / path).write_text(text)
    git(repo.root, "add", "-A")
    git(repo.root, "commit", "-qm", "Start")
    add_check(**CHECK)

    def propose(*edits):
        artifact = submit(agent, repo, Submission(edits=edits or EDITS), "Change")
        artifact.refresh_from_db()
        return artifact

    return propose


@pytest.fixture
def held(repo):
    """The plantings that wait, since a command leaves them to a worker, and this one takes none."""
    later = timezone.now() + timedelta(hours=1)
    Worker.objects.create(name="idle", queues={"faults": 1}, repositories=[repo.pk], expires_at=later)
    return Run.objects.filter(kind="plant_faults", status=Run.Status.QUEUED).order_by("created_at")


def labels(artifact):
    return [each.label for each in verdict_of(artifact)]


def test_they_follow_the_verdict_hold_up_nothing_and_are_shown_everywhere(propose, held, owner, api, as_user):
    artifact = propose()
    address = f"/artifacts/{artifact.pk}/checks"
    check = api(owner).get(address).json()["checks"][0]
    assert (check["status"], check["is_planting"], check["mutants"]) == ("passed", True, None)
    status = proof_status(summary_of(artifact))
    assert (status.state, status.description) == ("success", "The required checks pass")
    assert "Planting faults" in labels(artifact)
    approve(owner, artifact, artifact.digest)
    artifact.refresh_from_db()
    assert artifact.status == "approved"

    execute(held.get())
    proof = api(owner).get(address).json()
    mutants = proof["checks"][0]["mutants"]
    assert (mutants["caught"], mutants["survived"], mutants["not_tried"]) == (1, [SURVIVOR], 0)
    assert proof["plantings"][0]["outcome"] == "unnoticed"
    assert "1 fault unnoticed" in labels(artifact)
    assert not gate.standing(artifact).missing
    assert proof_status(summary_of(artifact)).state == "success"
    assert "shop.py:2: No test fails if `>=` is `>`" in markdown_of(artifact)
    assert Feedback(artifact).reply()["checks"][0]["mutants"]["survived"] == [SURVIVOR]
    page = as_user(owner).get(artifact.get_absolute_url()).content.decode()
    assert "No test fails if <code>&gt;=</code> is <code>&gt;</code>" in page


def test_a_new_revision_cancels_them_and_gets_its_own(propose, held, agent):
    artifact = propose()
    strong = Edit("tests/test_shop.py", "*\n", f"*\n{TESTS}assert adult(18)\n")
    revise(agent, artifact, Submission(edits=[EDITS[0], strong]))
    old, new = held.all()
    assert (old.cancel_requested, new.cancel_requested) == (True, False)
    execute(old)
    execute(new)
    artifact.refresh_from_db()
    assert artifact.plantings.get(run=old).outcome == "not_run"
    assert "2 planted faults caught" in labels(artifact)


def test_nothing_is_planted_without_passing_tests_or_without_source(propose, held, owner, api):
    failing = propose(EDITS[0], Edit("tests/test_shop.py", "*\n", "*\nassert False\n"))
    proof = api(owner).get(f"/artifacts/{failing.pk}/checks?wait=30").json()
    assert (proof["checks"][0]["mutants"], proof["plantings"][0]["outcome"]) == (None, "not_run")
    only_tests = propose(Edit("tests/test_shop.py", "*\n", "*\nassert True\n"))
    assert only_tests.plantings.get(current=True).outcome == "nothing_to_plant"
    assert not held.all()
    assert not [label for label in labels(failing) + labels(only_tests) if "fault" in label]


def test_they_follow_the_checks_settings_and_stop_once_it_is_decided(propose, held, owner, repo, add_check):
    artifact = propose()
    wanted, checked = held.filter(cancel_requested=False), artifact.check_results.get()
    add_check(**CHECK, fault_budget=0)
    assert not (wanted.all() or artifact.plantings.filter(current=True))
    add_check(**CHECK, fault_budget=30)
    first = wanted.get()
    assert artifact.check_results.get() == checked
    actions.run_again(owner, artifact)
    assert wanted.get() != first
    configuration.remove_check(owner, repo, "tests")
    assert not (wanted.all() or artifact.plantings.filter(current=True))
    add_check(**CHECK)
    run = wanted.get()
    reject(owner, artifact, "No.")
    execute(run)
    assert artifact.plantings.get(current=True).output == "Not run: the proposal is rejected."


def test_with_no_server_submit_leaves_them_to_check_show(propose, cli, repo, tmp_path, monkeypatch):
    (repo.root / "shop.py").write_text(RULES)
    (repo.root / "tests/test_shop.py").write_text(FILES["tests/test_shop.py"] + TESTS + "assert adult(18)\n")
    (patch := tmp_path / "change.patch").write_bytes(subprocess.check_output(["git", "diff"], cwd=repo.root))
    git(repo.root, "checkout", "-q", ".")
    monkeypatch.setattr("executor.checks.planting.MOST_TRIED", 1)

    said = cli("submit", patch)
    run = Run.objects.get(kind="plant_faults")
    assert (run.status, f"rice-factor check show {run.subject_id}" in said) == ("queued", True)
    mutants = cli("check", "show", run.subject_id, "--json")["checks"][0]["mutants"]
    assert (mutants["caught"], mutants["not_tried"]) == (1, 1)
    # A sample is neither green nor a warning.
    lines = {each.label: each.status for each in verdict_of(repo.proposals.get().specific)}
    assert (lines["1 planted fault caught"], lines["1 fault not tried"]) == ("note", "note")


def test_prove_prints_its_verdict_first_and_its_json_is_whole(tmp_path, env):
    project = json.dumps({"checks": {"tests": {**CHECK, "fault_budget": 0}}})
    root = make_repository(tmp_path / "repo", {**FILES, ".rice-factor.yaml": project})
    (root / "shop.py").write_text(RULES)
    (root / "tests/test_shop.py").write_text(FILES["tests/test_shop.py"] + TESTS)
    command = [*COMMAND, "--json", "--fault-budget", "600"]
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["checks"][0]["mutants"]["survived"] == [SURVIVOR]
    first, _, rest = done.stderr.partition("s] Plant faults")
    assert "The required checks pass" in first
    assert "shop.py:2: No test fails if `>=` is `>`" in rest
