import base64
import uuid

import pytest

from ricefactor.artifacts.actions import find_artifact
from ricefactor.artifacts.models import Artifact
from tests.support.refusals import refused
from tests.support.repos import APP, PATCH, new_file_patch

PLAN = {"artifact_type": "ProjectPlan", "artifact_version": "1.0", "payload": {"goal": "Ship it"}}


def test_a_patch_is_prepared_and_touches_nothing(api, agent, repo):
    artifact = api(agent).post("/artifacts", repo="greeter", title="Welcome", patch=PATCH).json()

    assert (artifact["type"], artifact["status"], artifact["files"]) == ("Diff", "pending", ["app.py"])
    assert "+    return 'Welcome, ' + name\n" in artifact["diff"]
    assert (artifact["repairs"], artifact["checks"], artifact["error"]) == ([], [], None)
    assert len(artifact["digest"]) == 64
    assert (repo.root / "app.py").read_text() == APP


def test_too_many_or_too_long_declared_files_are_refused(api, agent, repo):
    envelope = {"artifact_type": "Diff", "payload": {"patch": PATCH, "files": ["*a" * 250_001]}}
    for body in ({"patch": PATCH, "files": ["*a"] * 5_001}, {"artifact": envelope}):
        reply = api(agent).post("/artifacts", repo="greeter", **body)
        assert 400 <= reply.status_code < 500
        assert reply.json()["error"]["code"] == "LIMIT_EXCEEDED"


def test_a_mangled_patch_gives_the_same_digest_and_lists_its_repairs(propose):
    clean = propose()
    mangled = propose(f"Here you go:\n\n```diff\n{PATCH.replace('@@ -1,3 +1,3 @@', '@@')}```\n- Done\n")

    assert mangled.digest == clean.digest
    assert mangled.revision.repairs


@pytest.mark.parametrize(
    ("patch", "files", "code"),
    [
        (PATCH.replace("Hello", "Howdy"), None, "CONTEXT_NOT_FOUND"),
        (PATCH, ["docs/**"], "UNDECLARED_FILE"),
        (new_file_patch("../out.txt"), None, "PATH_ESCAPES_REPO"),
        (new_file_patch("audit/executions.log"), None, "PROTECTED_PATH"),
        (new_file_patch("blob", "a\0b\n"), None, "BINARY_FILE"),
        ("just words", None, "MALFORMED_PATCH"),
        ("", None, "MALFORMED_PATCH"),
    ],
)
def test_a_refused_patch_is_kept_with_its_cause_and_audited(api, agent, repo, patch, files, code):
    artifact = api(agent).post("/artifacts", repo="greeter", patch=patch, files=files).json()

    assert (artifact["status"], artifact["error"]["code"]) == ("invalid", code)
    assert bytes(Artifact.objects.get().revision.source) == patch.encode()
    entry = repo.audit_entries.latest("seq")
    assert (entry.status, entry.details["code"]) == ("refused", code)


def test_a_patch_in_another_encoding_travels_as_base64(api, agent, repo):
    (repo.root / "menu.txt").write_bytes("café\n".encode("latin-1"))
    patch = "--- a/menu.txt\n+++ b/menu.txt\n@@ -1 +1 @@\n-café\n+thé\n".encode("latin-1")

    reply = (
        api(agent).post("/artifacts", repo="greeter", patch_base64=base64.b64encode(patch).decode()).json()
    )

    assert "+thé" in reply["diff"]
    assert Artifact.objects.get().revision.change.files[0].after.data == "thé\n".encode("latin-1")


def test_a_large_patch_is_prepared_by_a_run(propose):
    artifact = propose(new_file_patch("big.txt", "".join(f"line {n}\n" for n in range(30_000))))

    assert (artifact.status, artifact.revision.added) == ("pending", 30_000)
    assert artifact.runs.get().status == "success"


def test_a_large_patch_that_fails_says_why(propose):
    artifact = propose(new_file_patch("app.py", "some line\n" * 30_000))

    assert (artifact.status, artifact.revision.error_code) == ("invalid", "FILE_ALREADY_EXISTS")


def test_a_submitted_status_approves_nothing(propose):
    assert propose({**PLAN, "status": "approved"}).status == "pending"


def test_a_schema_error_names_the_field(api, agent):
    plan = {
        "artifact_type": "ScaffoldPlan",
        "artifact_version": "1.0",
        "payload": {"files": [{"kind": "doc"}]},
    }

    reply = api(agent).post("/artifacts", repo="greeter", artifact=plan)

    assert reply.status_code == 422
    assert "path" in reply.json()["error"]["message"]


def test_an_envelope_keeps_its_id_unless_that_is_taken(propose, agent):
    wanted = uuid.uuid4()
    first, second = propose({**PLAN, "id": str(wanted)}), propose({**PLAN, "id": str(wanted)})

    assert first.id == wanted != second.id
    assert find_artifact(agent, propose({**PLAN, "id": "plan-seven"}).external_id).external_id == "plan-seven"


def test_titles_default_to_something_useful_and_are_storable(propose):
    assert propose(title="").title == "Change app.py"
    assert propose(PLAN, title="").title == "Ship it"
    assert propose(title="a\0b\n c\ud800" + "x" * 400).title.startswith("a\ufffdb c\ufffdx")


def test_exactly_one_source_is_needed(api, agent):
    for body in ({}, {"patch": PATCH, "artifact": PLAN}, {"patch_base64": "not base64!"}):
        assert api(agent).post("/artifacts", repo="greeter", **body).status_code == 422


def test_a_repository_that_has_gone_is_named(propose, repo):
    repo.root.rename(repo.root.with_name("elsewhere"))

    with refused("REPOSITORY_UNAVAILABLE", match="greeter"):
        propose()
