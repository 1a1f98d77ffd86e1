"""Whose turn a browser session is: a reviewer's before it starts, and a helper's when it asks for one."""

from executor.text import name_some
from ricefactor.accounts.models import User
from ricefactor.approvals import turns
from ricefactor.approvals.models import Status
from ricefactor.approvals.standing import Standing
from ricefactor.approvals.turns import reading
from ricefactor.approvals.turns.models import HELP, Party, Turn
from ricefactor.sessions.models import Session, SessionRequest


def turn_of(request: SessionRequest, standing: Standing | None) -> Turn | None:
    """Return what the session waits for, or None if it needs nobody."""
    session = Session.objects.get(pk=request.session_id)
    if standing:
        return reading.for_request(standing, f"It wants a browser for {name_some(session.hosts)}.")
    if not session.asked:
        return None
    turn = Turn(Party.ANSWER, HELP, "Calls for help", session.asked, blocks_agent=True)
    return reading.for_answer(request, turn, *filter(None, [session.controller_id]))


def follow_call(session: Session, actor: User | None, *, is_calling: bool = False) -> None:
    """Update the turn after a call for help was made, taken up or ended.

    The inbox lists proposals, so a session that needed no approval gets one at its first call.
    """
    request = SessionRequest.objects.filter(session=session).first()
    if request is None and is_calling:
        request = SessionRequest.objects.create(
            id=session.pk,
            session=session,
            type="BrowserSession",
            title=session.title,
            author=session.owner,
            repository=session.repository,
            status=Status.APPLIED,
        )
    if request and (is_calling or request.waits.filter(code=HELP, ended_at=None).exists()):
        turns.update(request, actor)
