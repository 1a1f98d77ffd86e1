"""A run that logs faster than the database stores keeps no other writer waiting for long."""

import pytest

from ricefactor.lib.errors import Refusal
from ricefactor.runs import jobs, log
from ricefactor.runs.execution import execute
from ricefactor.runs.models import LogLine, Run


@pytest.mark.parametrize("fails", [False, True])
def test_a_flood_is_stored_whole_in_small_transactions(database, monkeypatch, fails):
    sizes, store = [], LogLine.objects.bulk_create
    lines = [str(number) for number in range(45)]

    def flood(run, write):
        write("\n".join(lines))
        if fails:
            raise Refusal("FAILED", "It failed.")

    monkeypatch.setattr(log, "BATCH_LINES", 10)
    monkeypatch.setattr(LogLine.objects, "bulk_create", lambda rows: sizes.append(len(store(rows))))
    monkeypatch.setitem(jobs._jobs, "flood", jobs.Job(flood, "code", 1, False, None))
    run = Run.objects.create(kind="flood", queue="code")

    execute(run)

    assert list(run.lines.order_by("seq").values_list("text", flat=True)) == lines + ["It failed."] * fails
    assert max(sizes) <= 10
