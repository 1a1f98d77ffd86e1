import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from executor.code import AuditLogger, ProtectedPathError
from executor.code.audit import LOG_PATH, encode, last_entry, save_diff, seal
from tests.executor.code.support import Link, repository, write
from tests.support.repos import git


def record(root, artifact="a.json", **extra):
    return AuditLogger(root).record(
        executor="test", artifact=artifact, status="success", mode="apply", **extra
    )


def rehashed(line):
    entry = json.loads(line)
    return encode(seal(entry | {"status": "failure"}, entry["seq"], entry["prev"]))


@pytest.mark.parametrize(
    ("tamper", "verdict"),
    [
        (lambda a, b, c: [a, b, c], None),
        (lambda a, b, c: [b'{"executor": "older"}\n', a, b, c], None),
        (lambda a, b, c: [a, b.replace(b"success", b"failure"), c], (2, "was edited")),
        (lambda a, b, c: [a, rehashed(b), c], (2, "was edited and hashed again")),
        (lambda a, b, c: [a, b, rehashed(c)], (3, "was edited and hashed again")),
        (lambda a, b, c: [a, c], (2, "was removed")),
        (lambda a, b, c: [b, c], (1, "was removed")),
        (lambda a, b, c: [a, b], (3, "was cut off")),
        (lambda a, b, c: [], (1, "was cut off")),
        (lambda a, b, c: [a, b, c[:30]], (3, "is damaged and cannot be read")),
    ],
)
def test_verify_names_the_first_entry_at_fault(tmp_path, tamper, verdict):
    lines = [encode(record(tmp_path)) for _ in range(3)]
    (tmp_path / LOG_PATH).write_bytes(b"".join(tamper(*lines)))
    assert AuditLogger(tmp_path).verify() == verdict


def test_a_later_entry_does_not_hide_a_cut_but_a_rebuild_mends_it(tmp_path):
    entries = [record(tmp_path), record(tmp_path)]
    (tmp_path / LOG_PATH).write_bytes(encode(entries[0]))
    entries.append(record(tmp_path))
    assert AuditLogger(tmp_path).verify() == (2, "was removed")
    (tmp_path / LOG_PATH).write_bytes(b"".join(map(encode, entries)))
    assert AuditLogger(tmp_path).verify() is None


def test_concurrent_writers_make_one_chain(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: record(tmp_path, files_affected=["é" * 5000]), range(12)))
    assert (AuditLogger(tmp_path).verify(), last_entry(tmp_path)["seq"]) == (None, 12)


def test_git_ignores_the_trail_but_not_a_package_called_audit(tmp_path):
    root = write(repository(tmp_path, {}), {"audit/models.py": "", ".git/info/exclude": "*.tmp", "x.tmp": ""})
    record(root)
    assert save_diff(root, "../one", b"diff") == root / "audit/diffs/.._one.diff"
    assert git(root, "status", "--porcelain", "-uall") == "?? audit/models.py\n"


def test_the_trail_is_never_written_through_a_link(tmp_path):
    root = write(repository(tmp_path / "repo", {}), {"audit": Link("..")})
    with pytest.raises(ProtectedPathError):
        record(root)
