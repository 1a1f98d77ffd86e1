"""The executors as a plain library."""

import hashlib
import json

import pytest

from executor import code
from executor.code import AuditLogger, DiffExecutor, ExecutionMode, ScaffoldExecutor
from executor.code.apply import LIBRARY_PREFIX, apply_change
from executor.code.errors import UndeclaredFileError
from executor.code.paths import APPROVALS_PATH
from tests.executor.code.patch.samples import NEW, OLD, PATCH
from tests.executor.code.support import change_of, repository, write
from tests.support.repos import git, make_repository

PLAN = {
    "artifact_type": "ScaffoldPlan",
    "id": "p1",
    "status": "approved",
    "payload": {"files": [{"path": "src/a.py"}]},
}


def project(root, artifact=PLAN, approved=("p1",)):
    approvals = {"approvals": [{"artifact_id": name, "approved_by": "ada"} for name in approved]}
    write(root, {"plan.json": json.dumps(artifact), APPROVALS_PATH: json.dumps(approvals), "dock.py": OLD})
    return root / "plan.json"


def test_the_public_names_are_all_there():
    assert all(getattr(code, name) for name in code.__all__)
    assert all(
        isinstance(kind(), code.ExecutorPort)
        for kind in (DiffExecutor, ScaffoldExecutor, code.RefactorExecutor)
    )


@pytest.mark.parametrize("mode", ExecutionMode)
def test_only_apply_writes_and_both_modes_are_audited(tmp_path, mode):
    result = ScaffoldExecutor().execute(project(tmp_path), tmp_path, mode)
    assert result.success and result.to_dict()["diffs"] == [str(result.diffs[0])]
    assert (tmp_path / "src/a.py").exists() == (mode is ExecutionMode.APPLY)
    [entry] = AuditLogger(tmp_path).entries()
    expected = {
        "executor": "scaffold_executor",
        "artifact": "plan.json",
        "status": "success",
        "mode": mode.value,
        "files_affected": ["src/a.py"],
    }
    assert entry.items() >= expected.items()
    assert "+++ b/src/a.py" in (tmp_path / entry["diff"]).read_text()


@pytest.mark.parametrize(
    ("executor", "artifact", "approved", "error"),
    [
        (ScaffoldExecutor(), PLAN, [], code.ArtifactNotApprovedError),
        (ScaffoldExecutor(), PLAN | {"status": "draft"}, ["p1"], code.ArtifactNotApprovedError),
        (ScaffoldExecutor(lambda artifact, root: False), PLAN, ["p1"], code.ArtifactNotApprovedError),
        (ScaffoldExecutor(), PLAN | {"payload": {}}, ["p1"], code.ArtifactSchemaError),
        (DiffExecutor(), PLAN, ["p1"], code.ArtifactTypeError),
        (
            ScaffoldExecutor(strict=True),
            PLAN | {"payload": {"files": [{"path": "dock.py"}]}},
            ["p1"],
            code.FileAlreadyExistsError,
        ),
    ],
)
def test_a_refusal_is_raised_and_audited(tmp_path, executor, artifact, approved, error):
    with pytest.raises(error):
        executor.execute(project(tmp_path, artifact, approved), tmp_path, ExecutionMode.DRY_RUN)
    assert [(entry["status"], entry["code"]) for entry in AuditLogger(tmp_path).entries()] == [
        ("failure", error.code)
    ]


def test_a_preview_needs_no_approval(tmp_path):
    assert ScaffoldExecutor().preview(project(tmp_path, approved=[]), tmp_path).change.paths == ["src/a.py"]
    assert not (tmp_path / "audit").exists()


def test_a_bare_patch_is_approved_by_its_name(tmp_path):
    project(repository(tmp_path, {"deeper.diff": PATCH}), approved=["deeper"])
    assert DiffExecutor().execute("deeper.diff", tmp_path, ExecutionMode.APPLY).logs == ["changed dock.py"]
    assert (tmp_path / "dock.py").read_text() == NEW


def test_a_stored_diff_is_held_to_its_target(tmp_path):
    index = {"d1": {"status": "approved", "path": "audit/diffs/1.diff", "target_file": "other.py"}}
    write(
        tmp_path, {"dock.py": OLD, "audit/diffs/1.diff": PATCH, "audit/diffs/_index.json": json.dumps(index)}
    )
    with pytest.raises(UndeclaredFileError):
        DiffExecutor().execute(tmp_path / "audit/diffs/1.diff", tmp_path, ExecutionMode.APPLY)


def test_an_apply_that_crashed_before_its_audit_entry_gets_one(tmp_path):
    plan = project(tmp_path)
    apply_change(tmp_path, change_of({}, {"f": ""}), apply_id=f"{LIBRARY_PREFIX}1")
    ScaffoldExecutor().execute(plan, tmp_path, ExecutionMode.APPLY)
    assert [entry["executor"] for entry in AuditLogger(tmp_path).entries()] == [
        "recovery",
        "scaffold_executor",
    ]


@pytest.mark.parametrize("record", ["sha256", "commit"])
def test_an_artifact_that_was_edited_after_its_approval_is_refused(tmp_path, record):
    root, approvals = make_repository(tmp_path, {}), []
    plan = project(root)

    def approve(name, when):
        digest = {"sha256": hashlib.sha256(plan.read_bytes()).hexdigest()} if record == "sha256" else {}
        approvals.append({"artifact_id": name, "approved_at": when, **digest})
        write(root, {APPROVALS_PATH: json.dumps({"approvals": approvals})})
        if record == "commit":
            git(root, "add", "-A")
            git(root, "commit", "-qm", "Approve")

    approve("p1", "2026-01-10T12:00:00Z")
    assert ScaffoldExecutor().execute(plan, root, ExecutionMode.DRY_RUN).success
    plan.write_text(json.dumps(PLAN | {"payload": {"files": [{"path": "other.py"}]}}))
    approve("another-artifact", "2026-01-11T12:00:00Z")
    with pytest.raises(code.ArtifactNotApprovedError, match="changed since it was approved"):
        ScaffoldExecutor().execute(plan, root, ExecutionMode.APPLY)
    assert not (root / "other.py").exists()

    approve("p1", "2026-01-12T12:00:00Z")
    assert ScaffoldExecutor().execute(plan, root, ExecutionMode.APPLY).success
