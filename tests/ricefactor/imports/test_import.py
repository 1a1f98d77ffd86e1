import hashlib
import json
from datetime import UTC, datetime

import pytest

from ricefactor.approvals.actions import request_changes
from ricefactor.approvals.gate import require_approved
from ricefactor.approvals.models import Decision
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.models import AuditEntry
from ricefactor.imports.actions import import_project
from ricefactor.lib.errors import Forbidden, Refusal
from ricefactor.repos.actions import add_repository
from tests.support.repos import make_repository

PLAN, DRAFT, DONE, WAITING, APPLIED, REJECTED = (f"00000000-0000-4000-8000-00000000000{n}" for n in range(6))
NEW_FILE = "--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+x = 1\n"
TEST = b"def test_it(): ...\n"


def scaffold(identifier, status):
    files = [{"path": f"{status}.py", "description": "A module", "kind": "source"}]
    return {
        "artifact_type": "ScaffoldPlan",
        "artifact_version": "1.0",
        "id": identifier,
        "status": status,
        "created_at": "2026-01-10T12:00:00Z",
        "created_by": "llm",
        "review_notes": None,
        "payload": {"files": files},
    }


def stored(identifier, status):
    when = "2026-01-11T09:30:00.123456"
    entry = {"id": identifier, "target_file": "new.py", "content": NEW_FILE, "plan_id": None}
    return {identifier: entry | {"status": status, "created_at": when, "path": "20260111_new.py.diff"}}


FILES = {
    "artifacts/scaffold_plans/a.json": scaffold(PLAN, "approved"),
    "artifacts/scaffold_plans/b.json": scaffold(DRAFT, "draft"),
    "artifacts/scaffold_plans/c.json": scaffold(DONE, "locked"),
    "artifacts/_meta/index.json": {"artifacts": []},
    "artifacts/_meta/approvals.json": {
        "approvals": [
            {"artifact_id": identifier, "approved_by": "human", "approved_at": "2026-01-10T13:00:00+00:00"}
            for identifier in (PLAN, DRAFT)
        ]
    },
    "audit/diffs/_index.json": stored(WAITING, "approved")
    | stored(APPLIED, "applied")
    | stored(REJECTED, "rejected"),
    "audit/executions.log": {
        "artifact": "artifacts/scaffold_plans/c.json",
        "status": "success",
        "mode": "apply",
    },
    ".project/.lock": {
        "test_plan_id": PLAN,
        "locked_at": "2026-01-10T14:00:00+00:00",
        "test_files": {"checks/it.py": f"sha256:{hashlib.sha256(TEST).hexdigest()}"},
    },
    "checks/it.py": TEST,
}


def write(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(
            content if isinstance(content, bytes) else json.dumps(content).encode() + b"\n"
        )


@pytest.fixture
def repo(owner, tmp_path):
    root = make_repository(tmp_path / "old")
    write(root, FILES)
    return add_repository(owner, "old", root)


def statuses():
    return {str(artifact.id): artifact.status for artifact in Artifact.objects.all()}


def test_everything_comes_in_and_old_approvals_are_only_history(owner, repo):
    report = import_project(owner, repo)
    assert (report.damaged, report.warnings, report.locked_tests) == ([], [], 1)
    assert statuses() == dict.fromkeys([PLAN, DRAFT, WAITING], "pending") | {
        DONE: "applied",
        APPLIED: "applied",
        REJECTED: "rejected",
    }
    plan = Artifact.objects.get(pk=PLAN)
    assert [(d.decider, d.created_at.hour) for d in plan.decisions.all()] == [("human (imported)", 13)]
    with pytest.raises(Refusal, match="not approved"):
        require_approved(plan)
    applied = Artifact.objects.get(pk=APPLIED)
    assert applied.revision.diff == NEW_FILE
    assert applied.created_at == datetime(2026, 1, 11, 9, 30, 0, 123456, UTC)


@pytest.mark.parametrize("trust", [False, True])
def test_importing_twice_adds_nothing(owner, repo, trust):
    import_project(owner, repo, trust)
    counts = [model.objects.count() for model in (Artifact, Decision, AuditEntry)]
    report = import_project(owner, repo, trust)
    assert (report.imported, len(report.existing), report.warnings) == ([], 6, [])
    assert [model.objects.count() for model in (Artifact, Decision, AuditEntry)] == counts


def test_old_approvals_count_when_the_administrator_asks(owner, repo):
    import_project(owner, repo)
    import_project(owner, repo, trust_approvals=True)
    assert {key for key, status in statuses().items() if status == "approved"} == {PLAN, WAITING}
    assert require_approved(Artifact.objects.get(pk=PLAN)).approvers == ["owner"]


def test_trust_does_not_cover_what_was_edited_or_objected_to_since(owner, teammate, repo):
    import_project(owner, repo)
    waiting = Artifact.objects.get(pk=WAITING)
    request_changes(teammate, waiting, waiting.digest, "Not like this")
    write(repo.root, {"artifacts/scaffold_plans/a.json": scaffold(PLAN, "locked")})
    report = import_project(owner, repo, trust_approvals=True)
    assert "approved" not in statuses().values()
    assert "a.json" in report.warnings[0]


@pytest.mark.parametrize(
    ("path", "content", "imported"),
    [
        ("artifacts/scaffold_plans/a.json", b'{"artifact_type": "Scaff', 5),
        ("artifacts/scaffold_plans/a.json", scaffold(PLAN, "draft") | {"payload": {"files": 3}}, 5),
        ("artifacts/scaffold_plans/a.json", scaffold(PLAN, "draft") | {"artifact_type": "ScafoldPlan"}, 5),
        ("artifacts/_meta/approvals.json", b"<<<<<<< HEAD\n{", 6),
        ("artifacts/_meta/approvals.json", {"approvals": [{"approved_by": "human"}]}, 6),
        ("audit/diffs/_index.json", b"", 3),
        ("audit/diffs/_index.json", stored(WAITING, "pending") | {"x": {"status": "odd"}}, 4),
        (".project/.lock", b"\0\0", 6),
    ],
)
def test_a_damaged_file_is_named_and_left_alone(owner, repo, path, content, imported):
    write(repo.root, {path: content})
    before = (repo.root / path).read_bytes()
    report = import_project(owner, repo)
    assert [problem.path for problem in report.damaged] == [path]
    assert len(report.imported) == imported
    assert (repo.root / path).read_bytes() == before


def test_an_artifact_of_a_type_that_is_not_used_here_is_named_but_is_no_damage(owner, repo):
    write(repo.root, {"artifacts/other/a.json": {"artifact_type": "ReconciliationPlan", "payload": {}}})
    report = import_project(owner, repo)
    assert (report.damaged, len(report.imported)) == ([], 6)
    assert report.warnings == [
        "artifacts/other/a.json was left out, since a ReconciliationPlan is not used here."
    ]


def test_the_lock_is_in_force_and_edits_since_are_reported(owner, repo, propose):
    write(repo.root, {"checks/it.py": b"pass\n"})
    assert import_project(owner, repo).warnings == ["checks/it.py has changed since it was locked."]
    patch = "--- a/checks/it.py\n+++ b/checks/it.py\n@@ -1 +1 @@\n-pass\n+fail\n"
    assert propose(patch).revision.error_code == "TESTS_LOCKED"


def test_what_came_in_as_history_can_be_opened(owner, repo, client):
    import_project(owner, repo)
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    page = client.get(f"/artifacts/{APPLIED}/").content.decode()
    assert "Imported as history" in page
    assert "x = 1" in page
    assert "Approved by human in the imported project" in client.get(f"/artifacts/{PLAN}/").content.decode()


def test_only_an_administrator_imports(teammate, repo):
    with pytest.raises(Forbidden):
        import_project(teammate, repo)


def test_the_command_reports_damage_and_fails(installation, tmp_path):
    root = make_repository(tmp_path / "old")
    write(root, FILES | {"artifacts/test_plans/broken.json": b"{"})
    done = installation.run("import", "--repo", str(root))
    assert done.returncode == 1
    assert "Imported 6 artifacts" in done.stdout
    assert "artifacts/test_plans/broken.json" in done.stdout


def test_an_approved_diff_that_names_no_file_keeps_its_approval(owner, repo):
    index = stored(WAITING, "approved")
    del index[WAITING]["target_file"]
    write(repo.root, {"audit/diffs/_index.json": index})
    import_project(owner, repo, trust_approvals=True)
    assert statuses()[WAITING] == "approved"
