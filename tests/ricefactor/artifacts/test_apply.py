import json

import pytest
from django.db import OperationalError
from django.utils import timezone

from executor.code.journal import has_journal
from ricefactor.approvals.actions import approve, reject
from ricefactor.artifacts.actions import Submission, revise, undo
from ricefactor.artifacts.models import Revision
from ricefactor.history.integrity import verify
from ricefactor.landing.targets import folder
from ricefactor.repos.testlock import lock_tests, unlock_tests
from ricefactor.runs.dispatch import resume
from ricefactor.runs.execution import requeue_abandoned
from ricefactor.runs.models import Run
from tests.support.refusals import refused
from tests.support.repos import APP, git, new_file_patch

WELCOMING = APP.replace("Hello", "Welcome")


def scaffold(*paths, **more):
    files = [{"path": path, "description": "New", "kind": "source"} for path in paths]
    return {"artifact_type": "ScaffoldPlan", "artifact_version": "1.0", "payload": {"files": files}, **more}


def test_apply_writes_the_change_and_its_audit_entry(approved, run, repo):
    done = run(approved)

    assert (done.status, approved.status) == ("success", "applied")
    assert (repo.root / "app.py").read_text() == WELCOMING
    assert git(repo.root, "status", "--porcelain") == " M app.py\n"
    entry = json.loads((repo.root / "audit/executions.log").read_text().splitlines()[-1])
    assert (entry["executor"], entry["mode"], entry["status"]) == ("diff_executor", "apply", "success")
    assert (entry["files_affected"], entry["approved_by"]) == (["app.py"], ["teammate"])
    assert (repo.root / entry["diff"]).read_text() == approved.revision.diff
    assert not has_journal(repo.root)


def test_a_dry_run_needs_approval_and_changes_nothing(pending, teammate, run, repo):
    with refused("NOT_APPROVED"):
        run(pending, "dry_run")
    approve(teammate, pending, pending.digest)

    done = run(pending, "dry_run")

    assert (done.status, pending.status, len(done.diffs)) == ("success", "approved", 1)
    assert (repo.root / "app.py").read_text() == APP


def test_commit_takes_only_the_touched_files_and_names_the_approver(approved, run, repo):
    (repo.root / "README.md").write_text("unrelated\n")
    git(repo.root, "add", "README.md")

    done = run(approved, commit=True)

    assert git(repo.root, "rev-parse", "HEAD").strip() == done.result["commit"] == approved.commit
    assert git(repo.root, "show", "--name-only", "--format=").split() == ["app.py"]
    assert "Approved-by: teammate" in git(repo.root, "log", "-1", "--format=%B")
    assert git(repo.root, "status", "--porcelain") == "M  README.md\n"


def test_applied_and_rejected_proposals_never_run(approved, propose, teammate, run, repo):
    run(approved)
    with refused("ALREADY_APPLIED"):
        run(approved)
    other = propose(new_file_patch("new.txt"))
    approve(teammate, other, other.digest)
    reject(teammate, other, "On second thoughts")

    with refused("REJECTED"):
        run(other)

    assert not (repo.root / "new.txt").exists()
    assert repo.audit_entries.filter(action="artifact.run", status="refused").count() == 2


def test_a_stored_change_that_was_tampered_with_is_not_applied(approved, propose, run, repo):
    other = propose(new_file_patch("smuggled.txt"))
    Revision.objects.filter(artifact=approved).update(packed_change=other.revision.packed_change)

    assert run(approved).error_code == "DIGEST_MISMATCH"
    assert not (repo.root / "smuggled.txt").exists()


def test_tests_locked_after_approval_stop_the_apply(propose, teammate, owner, run, repo):
    artifact = propose(new_file_patch("tests/test_more.py"))
    approve(teammate, artifact, artifact.digest)
    lock_tests(teammate, repo)

    assert run(artifact).error_code == "TESTS_LOCKED"
    assert repo.audit_entries.latest("seq").status == "failure"

    unlock_tests(owner, repo, "A test is missing")
    assert run(artifact).status == "success"


def test_undo_is_a_proposal_that_restores_the_file(approved, teammate, agent, run, repo):
    with refused("NOT_APPLIED"):
        undo(agent, approved)
    run(approved)

    reverse = undo(agent, approved)

    assert (reverse.status, reverse.reverts) == ("pending", approved)
    approve(teammate, reverse, reverse.digest)
    run(reverse)
    assert (repo.root / "app.py").read_text() == APP


def test_undo_keeps_later_edits_to_the_same_file(approved, agent, run, repo):
    run(approved)
    (repo.root / "app.py").write_text(WELCOMING + "# later\n")

    assert undo(agent, approved).revision.change.files[0].after.data.decode() == APP + "# later\n"


def test_scaffold_creates_new_files_and_skips_existing_ones(propose, teammate, run, repo):
    plan = propose(scaffold("app.py", "pkg/new.py"))
    approve(teammate, plan, plan.digest)

    assert "app.py" in " ".join(plan.revision.notes)
    assert run(plan).status == "success"
    assert (repo.root / "app.py").read_text() == APP
    assert "New" in (repo.root / "pkg/new.py").read_text()


def test_a_change_waits_for_the_changes_it_depends_on(approved, propose, teammate, run):
    plan = propose(scaffold("later.py", depends_on=[str(approved.id), "kept-elsewhere"]))
    approve(teammate, plan, plan.digest)

    with refused("DEPENDENCY_UNMET"):
        run(plan)
    run(approved)
    assert run(plan).status == "success"


def test_a_document_executes_nothing(propose, teammate, run):
    plan = propose({"artifact_type": "ProjectPlan", "artifact_version": "1.0", "payload": {"goal": "Ship"}})
    approve(teammate, plan, plan.digest)

    with refused("NOT_EXECUTABLE"):
        run(plan)


@pytest.fixture
def landed_unrecorded(approved, run, monkeypatch):
    def lose_database(*args):
        raise OperationalError("connection lost")

    with monkeypatch.context() as patched, pytest.raises(OperationalError):
        patched.setattr(folder, "record_success", lose_database)
        run(approved, commit=True)


@pytest.mark.parametrize("patch", [new_file_patch("later.py"), "no patch"])
def test_recovery_does_not_call_a_later_revision_applied(approved, agent, repo, landed_unrecorded, patch):
    Run.objects.update(lease_expires_at=timezone.now(), cancel_requested=True)
    requeue_abandoned()
    landed = approved.digest
    revise(agent, approved, Submission(patch=patch.encode()))

    folder.recover_repositories()

    approved.refresh_from_db()
    assert approved.status in ("pending", "invalid")
    assert repo.audit_entries.get(action="apply.recovered").details["digest"] == landed
    assert not has_journal(repo.root)


def test_losing_the_database_after_the_write_is_made_good_once(approved, repo, landed_unrecorded):
    assert has_journal(repo.root)

    Run.objects.update(lease_expires_at=timezone.now())
    requeue_abandoned()
    resume(approved.runs)

    approved.refresh_from_db()
    assert (approved.status, Run.objects.get().status) == ("applied", "success")
    assert git(repo.root, "rev-list", "HEAD").split()[:-1] == [approved.commit]
    assert repo.audit_entries.filter(action="artifact.executed").count() == 1
    assert verify(repo).ok
    assert not has_journal(repo.root)


def test_a_null_commit_means_none_and_a_wrong_method_is_a_json_refusal(api, agent, approved):
    wrong = api(agent).get(f"/artifacts/{approved.id}/runs")
    assert (wrong.status_code, wrong["Allow"]) == (405, "POST")
    assert wrong.json()["error"]["code"] == "METHOD_NOT_ALLOWED"

    assert api(agent).post(f"/artifacts/{approved.id}/runs", mode="apply", commit=None).status_code == 200
    assert git(approved.repo.root, "status", "--porcelain") == " M app.py\n"
