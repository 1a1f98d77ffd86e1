import json
import shutil

import pytest

from executor.code.audit import AuditLogger
from executor.code.port import ExecutionMode
from ricefactor.artifacts.running import start_run
from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry, Chain
from ricefactor.history.integrity import rebuild, verify
from tests.support.refusals import refused
from tests.support.repos import git


@pytest.fixture
def log(repo, owner):
    """The log file of a repository with five entries."""
    for number in range(2, 6):
        record("note", owner, f"Entry {number}", subject=repo, ratio=0.5, text="é\0\u2028")
    return repo.root / "audit/executions.log"


DAMAGE = {
    "edited": (lambda lines: [*lines[:2], lines[2].replace(b"Entry 3", b"Other 3"), *lines[3:]], 3, "edited"),
    "last edited": (lambda lines: [*lines[:4], lines[4].replace(b"Entry", b"A longer entry")], 5, "edited"),
    "removed": (lambda lines: lines[:1] + lines[2:], 2, "removed"),
    "first removed": (lambda lines: lines[1:], 1, "removed"),
    "cut off": (lambda lines: lines[:3], 4, "cut off"),
    "cut in a line": (lambda lines: [*lines[:4], lines[4][:40]], 5, "cut off"),
    "emptied": (lambda lines: [], 1, "cut off"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_to_the_file_is_named_survives_new_entries_and_is_rebuilt(kind, log, repo, owner):
    damage, seq, word = DAMAGE[kind]
    assert verify(repo).ok
    log.write_bytes(b"".join(damage(log.read_bytes().splitlines(keepends=True))))

    found = verify(repo)

    assert (found.ok, found.broken_at) == (False, seq)
    assert f"entry {seq} was {word}" in found.message
    record("note", owner, "Later", subject=repo)
    assert verify(repo).broken_at == seq
    assert rebuild(owner, repo).ok
    assert not repo.audit_entries.filter(action="history.adopted").exists()


@pytest.mark.parametrize(
    ("damage", "seq"),
    [
        (lambda entries: entries.filter(seq=3).update(actor="someone"), 3),
        (lambda entries: entries.filter(seq=3).update(details={"ratio": 1}), 3),
        (lambda entries: entries.filter(seq=2).delete(), 2),
        (lambda entries: entries.filter(seq__gte=4).delete(), 4),
    ],
)
def test_damage_to_the_database_is_named_and_never_copied_over_the_file(damage, seq, log, repo, owner):
    before = log.read_bytes()
    damage(repo.audit_entries)

    assert verify(repo).broken_at == seq
    with refused("AUDIT_BROKEN"):
        rebuild(owner, repo)
    assert log.read_bytes() == before


def test_rebuild_restores_the_log_and_diffs_after_git_clean(approved, owner, repo):
    run = start_run(owner, approved, ExecutionMode.APPLY, commit=True)
    run.refresh_from_db()
    git(repo.root, "clean", "-fdxq")
    assert not verify(repo).ok

    assert rebuild(owner, repo).ok

    assert (repo.root / run.diffs[0]).read_text() == approved.revision.diff


def test_lines_from_the_library_or_an_older_project_are_adopted_once(log, repo, owner):
    AuditLogger(repo.root).record(executor="diff_executor", artifact="a.json", status="success", mode="apply")
    old = json.dumps(
        {"timestamp": "2025-01-10T12:34:56.789", "executor": "scaffold_executor", "status": "success"}
    )
    with log.open("a") as file:
        file.write(old + "\n")

    assert verify(repo).ok
    assert rebuild(owner, repo).ok

    adopted = repo.audit_entries.filter(action="history.adopted").order_by("seq")
    assert [entry.details["executor"] for entry in adopted] == ["diff_executor", "scaffold_executor"]
    assert (adopted[1].details["original"], adopted[1].timestamp.year) == (old, 2025)


@pytest.mark.parametrize("rebuilt", [False, True])
def test_the_library_still_trusts_a_log_whose_entries_the_server_has_adopted(log, repo, owner, rebuilt):
    logger = AuditLogger(repo.root)
    logger.record(executor="diff_executor", artifact="a.json", status="success", mode="apply")

    assert (rebuild(owner, repo) if rebuilt else verify(repo)).ok
    assert logger.verify() is None


def test_a_write_that_was_interrupted_is_completed_without_doubles(log, repo):
    lines = log.read_bytes().splitlines(keepends=True)
    Chain.objects.filter(pk=repo.pk).update(mirrored_seq=3, mirrored_size=len(b"".join(lines[:3])))
    log.write_bytes(b"".join(lines)[:-30])

    assert verify(repo).ok
    assert log.read_bytes() == b"".join(lines)


def test_the_mirror_is_never_written_through_a_link(log, repo, owner, tmp_path):
    shutil.rmtree(log.parent)
    (tmp_path / "outside").mkdir()
    log.parent.symlink_to(tmp_path / "outside")

    record("note", owner, "Still recorded", subject=repo)

    assert repo.audit_entries.latest("seq").summary == "Still recorded"
    assert not any((tmp_path / "outside").iterdir())


def test_entries_cannot_be_saved_again_or_deleted(log):
    entry = AuditEntry.objects.first()
    for change in (entry.save, entry.delete):
        with pytest.raises(TypeError):
            change()


def test_the_api_pages_through_what_the_caller_may_see(api, log, teammate, outsider, owner):
    reader, seen, cursor = api(teammate), [], ""
    while cursor is not None:
        page = reader.get("/audit", limit=2, cursor=cursor).json()
        seen, cursor = seen + [entry["seq"] for entry in page["items"]], page["next"]

    assert seen == [5, 4, 3, 2, 1]
    assert api(outsider).get("/audit").json()["items"] == []
    assert "token.created" in [entry["action"] for entry in api(owner).get("/audit").json()["items"]]
    assert reader.get("/audit", cursor="junk").status_code == 422
