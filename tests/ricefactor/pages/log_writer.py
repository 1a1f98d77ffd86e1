"""Plays a worker: starts a run, prints its id, and logs as many lines as each line of input asks for."""

import sys
from datetime import timedelta

from django.utils import timezone

from ricefactor.cli.boot import setup_django


def main():
    setup_django()
    from ricefactor.runs.ending import succeed
    from ricefactor.runs.log import RunLog
    from ricefactor.runs.models import Run

    lease = timezone.now() + timedelta(hours=1)
    run = Run.objects.create(
        kind="apply", queue="code", title="Count", status="running", lease_expires_at=lease
    )
    log, written = RunLog(run), 0
    print(run.pk, flush=True)
    for amount in sys.stdin:
        for _ in range(int(amount)):
            written += 1
            log(f"<line> {written}")
        log.flush()
        print(written, flush=True)
    succeed(run, log)


if __name__ == "__main__":
    main()
