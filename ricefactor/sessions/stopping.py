"""Whether a session may still act. Its worker asks before each step, and keeps asking during one."""

from ricefactor.accounts.models import Token
from ricefactor.approvals.models import Status
from ricefactor.lib.db import release_connection
from ricefactor.sessions.models import Session

CLOSED = "The session was closed."


def reason_to_stop(session_id: object) -> str:
    """Empty while it may go on."""
    try:
        return _reason(
            Session.objects.select_related("owner", "plan", "run__requested_by").get(pk=str(session_id))
        )
    finally:
        release_connection()


def _reason(session: Session) -> str:
    run, plan = session.run, session.plan
    driver = (run and run.requested_by) or session.owner
    if session.status != Session.Status.ACTIVE:
        return CLOSED
    if run and run.cancel_requested:
        return "Its run was stopped."
    if plan and plan.status != Status.APPROVED:
        return "Its plan is no longer approved."
    if Token.objects.filter(user__in=[driver, session.owner], revoked_at__gte=session.created_at).exists():
        return "A token of whoever drives it was revoked."
    if not driver.is_active or (session.repository and not session.repository.is_visible_to(driver)):
        return f"{driver} no longer has access."
    return ""
