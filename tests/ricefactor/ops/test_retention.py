"""Old logs are removed; runs stay."""

from datetime import timedelta

import pytest
from django.utils import timezone

from ricefactor.ops import retention
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run


@pytest.fixture
def run_that_ended(database, settings, monkeypatch):
    settings.RICEFACTOR_LOG_DAYS = 30
    monkeypatch.setattr(retention, "_BATCH", 4)

    def make(days_ago):
        ended = None if days_ago is None else timezone.now() - timedelta(days=days_ago)
        run = Run.objects.create(kind="apply", queue="code", finished_at=ended)
        log = RunLog(run)
        log("line\n" * 10)
        log.flush()
        return run

    return make


def test_only_logs_past_their_time_are_cut_to_a_notice(run_that_ended):
    old, recent, running = run_that_ended(31), run_that_ended(29), run_that_ended(None)

    retention.remove_old_logs()

    old.refresh_from_db()
    notice = "This log was removed, since logs are kept for 30 days."
    assert (old.line_count, list(old.lines.values_list("seq", "text"))) == (1, [(1, notice)])
    assert recent.lines.count() == running.lines.count() == 10


def test_zero_days_keeps_logs_for_ever(run_that_ended, settings):
    old, settings.RICEFACTOR_LOG_DAYS = run_that_ended(5000), 0

    retention.remove_old_logs()

    assert old.lines.count() == 10
