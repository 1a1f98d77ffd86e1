"""A session's changes of status. Each happens once, whichever process gets there first."""

from django.db import IntegrityError, transaction
from django.utils import timezone

from executor.text import counted, storable
from ricefactor.accounts.models import User
from ricefactor.approvals.models import Status
from ricefactor.audit.actions import record
from ricefactor.lib.errors import Refusal
from ricefactor.messaging import wakeups
from ricefactor.sessions.conf import BrowserSettings
from ricefactor.sessions.models import Session, SessionRequest
from ricefactor.sessions.turns import follow_call

_WHY_NOT = {
    Session.Status.PENDING: ("NOT_APPROVED", "This session waits for a reviewer's approval."),
    Session.Status.REJECTED: ("REJECTED", "This session was rejected."),
    Session.Status.CLOSED: ("SESSION_CLOSED", "This session is closed; open a new one."),
    Session.Status.EXPIRED: ("SESSION_EXPIRED", "This session was idle for too long; open a new one."),
    Session.Status.FAILED: ("SESSION_FAILED", "This session failed; open a new one."),
    Session.Status.CRASHED: ("BROWSER_CRASHED", "This session's browser or worker was lost; open a new one."),
}


class TooManySessions(Refusal):
    """Every slot is taken; the same request works once a session has ended."""

    status = 429


def require_active(session: Session) -> None:
    """Refuse, with the reason, unless the session takes commands."""
    if session.status != Session.Status.ACTIVE:
        code, message = _WHY_NOT[Session.Status(session.status)]
        raise Refusal(session.error_code or code, f"{message} {session.error}".strip())


@transaction.atomic(savepoint=False)
def activate(session: Session, actor: User | None, rule: str) -> None:
    """Let a pending session take commands. `rule` tells the audit log who or what allowed it."""
    _claim_slot(session)
    session.status = Session.Status.ACTIVE
    summary = f"Browser session opened for {', '.join(session.hosts)}"
    record("session.opened", actor, summary, subject=session, hosts=session.hosts, rule=rule)
    wakeups.announce(session.pk)


def grant(request: SessionRequest, actor: User | None) -> None:
    """Carry out an approved request, inside the approval's transaction."""
    activate(request.session, actor, "approved in the inbox")
    request.move_to(Status.APPLIED, by=actor)


def turn_down(request: SessionRequest, actor: User | None) -> None:
    """End the session of a rejected request."""
    end(request.session, Session.Status.REJECTED, actor)


def send_back(request: SessionRequest) -> None:
    """Wake whoever waits for the session."""
    wakeups.announce(request.pk)


@transaction.atomic(savepoint=False)
def end(session: Session, status: str, actor: User | None = None, code: str = "", error: str = "") -> None:
    """End a session and free its slot, unless it has ended already."""
    ended = Session.objects.filter(pk=session.pk, status__in=Session.OPEN).update(
        status=status,
        slot=None,
        asked="",
        controller=None,
        sealed_secrets="",
        error_code=code[:50],
        error=storable(error, 4000),
        ended_at=timezone.now(),
    )
    session.refresh_from_db()
    if ended:
        follow_call(session, None)
        outcome = "failure" if code else "success"
        summary = f"Browser session {status} after {counted(session.step_count, 'step')}: {session}"
        record(f"session.{status}", actor, summary, subject=session, status=outcome, error=error)
        wakeups.announce(session.pk)


def _claim_slot(session: Session) -> None:
    limit = BrowserSettings.load().browser_max_sessions
    taken = set(Session.objects.exclude(slot=None).values_list("slot", flat=True))
    pending = Session.objects.filter(pk=session.pk, status=Session.Status.PENDING)
    for slot in [slot for slot in range(limit) if slot not in taken] if len(taken) < limit else ():
        try:
            with transaction.atomic():
                claimed = pending.update(
                    status=Session.Status.ACTIVE, slot=slot, last_activity=timezone.now()
                )
        except IntegrityError:
            continue  # Another process took it meanwhile.
        if not claimed:
            raise Refusal("SESSION_CLOSED", "This session has been withdrawn.")
        return
    message = (
        f"The limit of {counted(limit, 'open session')} is reached. Close one, or wait until one expires."
    )
    raise TooManySessions("SESSION_LIMIT_REACHED", message)
