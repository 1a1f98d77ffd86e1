"""Whether a session may still act. Its worker asks before each step, and keeps asking during one."""

from ricefactor.accounts.models import Token, User
from ricefactor.approvals.models import Status
from ricefactor.lib.db import release_connection
from ricefactor.repos.models import Repository
from ricefactor.sessions.models import Session

CLOSED = "The session was closed."


def reason_to_stop(session: Session) -> str:
    """Return why the session must stop, or "" if it may continue."""
    try:
        return _reason(session)
    finally:
        release_connection()


def _reason(session: Session) -> str:
    now = Session.objects.values_list("status", "run__cancel_requested", "plan__status", "run__requested_by")
    status, cancelled, plan_status, requester = now.get(pk=session.pk)
    if status != Session.Status.ACTIVE:
        return CLOSED
    if cancelled:
        return "Its run was stopped."
    if plan_status not in (None, Status.APPROVED):
        return "Its plan is no longer approved."
    driver = User.objects.get(pk=requester or session.owner_id)
    if Token.objects.filter(
        user__in=[driver.pk, session.owner_id], revoked_at__gte=session.created_at
    ).exists():
        return "A token of whoever drives it was revoked."
    # Not `is_visible_to`, which lets an admin go on in a repository that has been removed.
    reached = Repository.objects.visible_to(driver).filter(pk__in=[session.repository_id])
    if not driver.is_active or (session.repository_id and not reached.exists()):
        return f"{driver} no longer has access."
    return ""
