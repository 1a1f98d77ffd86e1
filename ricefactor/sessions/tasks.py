"""The jobs that hold a browser. Neither is tried twice: a page's actions cannot be taken back."""

from datetime import timedelta
from functools import partial
from typing import Any

from django.dispatch import receiver
from django.utils import timezone

from executor.browser import Code
from ricefactor.lib.db import release_connection
from ricefactor.messaging import calls
from ricefactor.runs.jobs import job, periodic, worker_stopping
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run
from ricefactor.sessions import driving, lifecycle
from ricefactor.sessions.conf import BrowserSettings
from ricefactor.sessions.hosting import hosting, stop_browsers
from ricefactor.sessions.models import Session
from ricefactor.sessions.plans import run_approved_plan, spend_approval
from ricefactor.sessions.trying import run_preview


def end_with_run(run: Run) -> None:
    """End the sessions of a run that has failed."""
    lost = run.error_code in ("WORKER_LOST", Code.BROWSER_CRASHED)
    status = Session.Status.CRASHED if lost else Session.Status.FAILED
    for session in run.browser_sessions.all():
        lifecycle.end(session, status, code=run.error_code, error=" ".join(run.errors))
        spend_approval(session)


_browser_job = partial(job, queue="browser", attempts=1, needs_repository=False, on_failure=end_with_run)


@_browser_job("session")
def hold_session(run: Run, log: RunLog) -> None:
    """Keep an interactive session's browser until it is closed, expires or crashes."""
    session = Session.objects.select_related("owner", "repository").get(pk=str(run.subject_id))
    if session.status == Session.Status.ACTIVE:
        with hosting(session, log):
            release_connection()
            log.cancelled.wait()


_browser_job("browse")(run_approved_plan)
_browser_job("try_app", needs_repository=True)(run_preview)
calls.serve(driving.TASK, driving.perform)


@periodic(seconds=5)
def expire_unused_sessions() -> None:
    """End approved sessions that never got a command. Those with a browser are expired by their worker."""
    idle_since = timezone.now() - timedelta(seconds=BrowserSettings.load().browser_idle_seconds)
    for session in Session.objects.filter(
        status=Session.Status.ACTIVE, run=None, last_activity__lt=idle_since
    ):
        lifecycle.end(session, Session.Status.EXPIRED)


@receiver(worker_stopping)
def close_browsers(**_: Any) -> None:
    stop_browsers()
