"""What a check's outcome does to approval and apply."""

import pytest

from executor.code.port import ExecutionMode
from ricefactor.approvals.actions import approve
from ricefactor.approvals.models import Policy
from ricefactor.approvals.turns import people_needed
from ricefactor.artifacts.actions import Submission, revise
from ricefactor.artifacts.running import start_run
from ricefactor.checks import actions, configuration
from ricefactor.checks.results import results_of
from ricefactor.lib.errors import Refusal
from ricefactor.runs import dispatch
from ricefactor.runs.actions import await_run, cancel_run
from ricefactor.runs.execution import execute
from ricefactor.runs.models import Run
from tests.support.repos import PATCH, new_file_patch
from tests.support.sandbox import needs_sandbox

pytestmark = needs_sandbox


def status(artifact):
    artifact.refresh_from_db()
    return artifact.status


def apply(user, artifact):
    return await_run(start_run(user, artifact, ExecutionMode.APPLY), 60)


@pytest.fixture
def busy_workers(monkeypatch):
    """Runs stay queued until the test executes them."""
    monkeypatch.setattr(dispatch, "_execute_in_turn", lambda run: None)


def test_a_check_sees_the_change_and_the_repository_does_not(add_check, propose, api, agent, repo):
    add_check("grep Welcome app.py && touch stray")
    artifact = propose()
    (check,) = api(agent).get(f"/artifacts/{artifact.pk}").json()["checks"]
    assert (check["name"], check["status"]) == ("tests", "passed")
    assert "Welcome" in check["output"]
    assert artifact.runs.get().lines.filter(text__contains="return 'Welcome").exists()
    assert "Welcome" not in (repo.root / "app.py").read_text()
    assert not (repo.root / "stray").exists()


@pytest.mark.parametrize(("command", "on_base"), [("grep Hello app.py", False), ("false", True)])
def test_a_failure_blocks_approval_and_says_whether_the_base_has_it(
    add_check, propose, teammate, command, on_base
):
    add_check(command)
    artifact = propose()
    (result,) = results_of(artifact)
    assert (result.status, result.fails_on_base) == ("failed", on_base)
    with pytest.raises(Refusal, match="required check “tests” failed"):
        approve(teammate, artifact, artifact.digest)


def test_an_optional_failure_does_not_block(add_check, propose, teammate):
    add_check("false", required=False)
    artifact = propose()
    approve(teammate, artifact, artifact.digest)
    assert apply(teammate, artifact).status == "success"


def test_output_loses_its_colours_and_a_repeated_run_keeps_the_outcome(add_check, propose):
    add_check(r"printf 'testing\r\033[1;31m1 failed\033[0m\r\n'; exit 1")
    [result] = results_of(propose())
    assert result.output.startswith("testing\n1 failed\n")
    Run.objects.update(status="queued", error_code="", errors=[])  # As if its worker had died just then.

    execute(run := Run.objects.get(pk=result.run_id))

    assert (run.status, run.error_code) == ("failure", "CHECK_FAILED")


def test_a_check_that_hangs_fails(add_check, propose):
    add_check("if grep -q Welcome app.py; then sleep 300; fi", timeout=1)
    assert "timed out after 1 seconds" in results_of(propose())[0].output


@pytest.mark.parametrize(("command", "outcome"), [("true", "approved"), ("false", "pending")])
def test_an_early_approval_waits_for_the_check(add_check, propose, teammate, busy_workers, command, outcome):
    add_check(command)
    artifact = propose()
    approve(teammate, artifact, artifact.digest)
    assert status(artifact) == "pending"
    execute(artifact.runs.get())
    assert status(artifact) == outcome


def test_a_cancelled_check_fails_and_can_be_run_again(add_check, propose, teammate, busy_workers):
    add_check("true")
    artifact = propose()
    cancel_run(teammate, artifact.runs.get())
    assert results_of(artifact)[0].status == "failed"
    actions.run_again(teammate, artifact)
    execute(artifact.runs.active().get())
    assert results_of(artifact)[0].status == "passed"


def test_only_an_admin_overrides_and_only_with_a_reason(
    add_check, propose, api, owner, teammate, agent, repo
):
    add_check("false")
    artifact = propose()
    path = f"/artifacts/{artifact.pk}/checks/override"
    body = {"digest": artifact.digest, "name": "tests", "reason": "The runner is broken"}
    assert [api(user).post(path, **body).status_code for user in (agent, teammate)] == [403, 403]
    faults = ({"reason": " "}, {"digest": "0" * 64}, {"name": "other"})
    assert [api(owner).post(path, **body | fault).status_code for fault in faults] == [422, 409, 404]
    assert api(owner).post(path, **body).status_code == 200
    entry = repo.audit_entries.get(action="check.overridden")
    assert entry.details["reason"] == "The runner is broken"
    approve(teammate, artifact, artifact.digest)
    assert apply(teammate, artifact).status == "success"


def test_results_and_overrides_do_not_pass_to_a_new_revision(add_check, propose, owner, agent):
    add_check("grep Hello app.py")
    artifact = propose()
    actions.override(owner, artifact, artifact.digest, "tests", "Known")
    revise(agent, artifact, Submission(patch=PATCH.replace("Welcome", "Howdy").encode()))
    (result,) = results_of(artifact)
    assert (result.digest, result.blocks) == (artifact.digest, True)


def test_a_superseded_check_is_not_run(add_check, propose, agent, busy_workers):
    add_check("true")
    artifact = propose()
    first = artifact.runs.get()
    revise(agent, artifact, Submission(patch=new_file_patch("other.txt").encode()))
    execute(first)
    assert [result.status for result in results_of(artifact)] == ["queued"]
    assert artifact.check_results.get(run=first).tree == ""


@pytest.mark.parametrize(
    ("file", "runs", "outcome"), [("", 1, "applied"), ("fine", 2, "applied"), ("bad", 2, "pending")]
)
def test_checks_run_again_at_apply_if_the_tree_has_moved(
    add_check, propose, teammate, repo, file, runs, outcome
):
    add_check("test ! -e bad")
    artifact = propose()
    approve(teammate, artifact, artifact.digest)
    if file:
        (repo.root / file).write_text("new")
    run = apply(teammate, artifact)
    assert (status(artifact), artifact.check_results.count()) == (outcome, runs)
    assert ("Welcome" in (repo.root / "app.py").read_text()) == (outcome == "applied")
    assert run.error_code == ("" if outcome == "applied" else "CHECK_FAILED")


def test_open_proposals_follow_the_configuration(add_check, approved, owner, repo):
    add_check("false")
    assert status(approved) == "pending"
    add_check("false", required=False)
    assert status(approved) == "approved"
    add_check("false", required=True)
    assert status(approved) == "pending"
    configuration.remove_check(owner, repo, "tests")
    assert status(approved) == "approved"


@pytest.mark.parametrize(("command", "outcome"), [("true", "applied"), ("false", "pending")])
def test_policy_approves_only_what_passes(add_check, propose, repo, command, outcome):
    Policy.objects.create(repository=repo, auto_approve_paths="*.py", apply_on_approval=True)
    add_check(command, required=False)
    assert status(propose()) == outcome


def test_a_proposals_own_set_up_takes_a_reviewers_say_so(add_check, propose, owner, teammate, repo, as_user):
    configuration.save_environment(owner, repo, setup_command="cat requirements.txt > installed || true")
    add_check("grep left-pad installed")
    artifact = propose(new_file_patch("requirements.txt", "left-pad\n"))
    assert results_of(artifact)[0].status == "failed"
    assert artifact.waits.get(ended_at=None).verdict == "Needs its dependencies"
    assert teammate in people_needed(artifact)
    client = as_user(teammate)
    assert "Install its dependencies" in client.get(artifact.get_absolute_url()).text
    client.post(f"/artifacts/{artifact.pk}/checks/allow/", {"digest": artifact.digest, "kind": "setup"})
    assert results_of(artifact)[0].status == "passed"


def test_the_data_folder_is_out_of_reach(add_check, propose, settings):
    (settings.RICEFACTOR_HOME / "marker").write_text("secret")
    add_check(f"cat {settings.RICEFACTOR_HOME}/marker")
    assert "No such file" in results_of(propose())[0].output
