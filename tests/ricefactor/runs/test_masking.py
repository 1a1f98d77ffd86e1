"""What a run prints or fails with is stored without its secrets."""

from ricefactor.runs.ending import fail
from ricefactor.runs.log import MAX_LINE_LENGTH, RunLog
from ricefactor.runs.models import LogLine, Run
from tests.support.secrets import PASSWORD, SSH_KEY, TOKEN


def test_a_log_and_an_error_hold_no_token_key_or_proxy_password(database, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"https://{PASSWORD}@index.invalid/simple")
    echoed = []
    monkeypatch.setattr(RunLog, "echo", echoed.append)
    run = Run.objects.create(kind="try_check", title="Try")
    log = RunLog(run)
    for line in [f"Looking in https://{PASSWORD}@index.invalid/simple", *SSH_KEY.splitlines()]:
        log(line)
    fail(run, log, "CHECK_FAILED", f"Bad credentials: {TOKEN}")

    stored = list(LogLine.objects.order_by("seq").values_list("text", flat=True))
    assert [line for line in (TOKEN, PASSWORD, *SSH_KEY.splitlines()[1:-1]) if line in str(echoed)] == []
    assert len(stored) == len(echoed)
    assert stored[0] == "Looking in https://[masked: password-in-url]@index.invalid/simple"
    assert set(stored[1:-1]) == {"[masked: private-key]"}
    assert Run.objects.get().errors == stored[-1:] == ["Bad credentials: [masked: github-pat]"]


def test_a_long_line_is_masked_before_it_is_cut(database):
    log = RunLog(Run.objects.create(kind="try_check", title="Try"))
    log(f"{'.' * (MAX_LINE_LENGTH - 30)} {TOKEN}")
    log.flush()
    assert LogLine.objects.get().text.endswith(" [masked: github-pat]")
