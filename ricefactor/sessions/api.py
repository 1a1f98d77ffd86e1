"""API routes for browser sessions."""

from typing import Any, Literal

from django.http import HttpResponse, JsonResponse
from ninja import Router

from executor.browser import CommandResponse
from executor.text import storable
from ricefactor.approvals.actions import approve, reject
from ricefactor.artifacts.schemas import ArtifactOut, describe_artifact
from ricefactor.lib.errors import NotFound
from ricefactor.lib.schemas import Page
from ricefactor.screenshots.api import binary_reply
from ricefactor.sessions import access, actions, plans
from ricefactor.sessions.actions import find_session
from ricefactor.sessions.models import SavedLogin, Session
from ricefactor.sessions.recording import RECORDINGS, download_response, recording_response
from ricefactor.sessions.schemas import (
    CommandIn,
    DecisionIn,
    LoginIn,
    LoginOut,
    SavePlanIn,
    SessionIn,
    SessionOut,
    StepOut,
)
from ricefactor.web.api import MAX_WAIT, ApiRequest, Limit, Wait, paginate

router = Router(tags=["Browser sessions"], by_alias=True)
_NO_DECISION = DecisionIn()
_NO_CHOICES = SavePlanIn()


@router.post("/sessions", response=SessionOut)
def open_session(request: ApiRequest, body: SessionIn) -> SessionOut:
    """Open a session. It is `active` if a reviewer asks or its hosts are allowed, and otherwise `pending`."""
    return SessionOut.of(actions.open_session(request.auth, body))


@router.get("/sessions", response=Page[SessionOut])
def list_sessions(
    request: ApiRequest,
    limit: Limit,
    status: Session.Status | None = None,
    workflow: str = "",
    cursor: str = "",
) -> dict[str, Any]:
    """Newest first; `workflow` selects those linked to one workflow id."""
    return paginate(actions.list_sessions(request.auth, status, workflow), SessionOut.of, cursor, limit)


@router.get("/sessions/{id}", response=SessionOut)
def get_session(request: ApiRequest, id: str, wait: Wait) -> SessionOut:
    """With `wait`, the reply is held while the session is pending."""
    return SessionOut.of(actions.await_decision(find_session(request.auth, id), min(wait, MAX_WAIT)))


@router.delete("/sessions/{id}", response=SessionOut)
def close_session(request: ApiRequest, id: str) -> SessionOut:
    """Close a session, or withdraw a pending one."""
    session = find_session(request.auth, id)
    actions.close_session(request.auth, session)
    return SessionOut.of(session)


@router.post("/sessions/{id}/approve", response=SessionOut)
def approve_session(request: ApiRequest, id: str, body: DecisionIn = _NO_DECISION) -> SessionOut:
    """Let a pending session reach its hosts."""
    proposal = actions.find_request(find_session(request.auth, id))
    approve(request.auth, proposal, body.digest or proposal.digest)
    return SessionOut.of(find_session(request.auth, id))


@router.post("/sessions/{id}/reject", response=SessionOut)
def reject_session(request: ApiRequest, id: str, body: DecisionIn = _NO_DECISION) -> SessionOut:
    """Turn a pending session down."""
    proposal = actions.find_request(find_session(request.auth, id))
    reject(request.auth, proposal, body.reason.strip() or "No reason was given.")
    return SessionOut.of(find_session(request.auth, id))


@router.post("/sessions/{id}/commands", response=CommandResponse)
def run_command(request: ApiRequest, id: str, body: CommandIn) -> HttpResponse:
    """Run one command. One that fails is still a 200, with `success` false and an `error`."""
    return JsonResponse(actions.run_command(request.auth, find_session(request.auth, id), dict(body)))


@router.get("/sessions/{id}/steps", response=Page[StepOut])
def list_steps(request: ApiRequest, id: str, limit: Limit, cursor: str = "") -> dict[str, Any]:
    """What the session did, newest first."""
    steps = (
        find_session(request.auth, id).steps.select_related("screenshot").defer("compressed_dom", "replay")
    )
    return paginate(steps, StepOut.of, cursor, limit, by="number")


@router.get("/sessions/{id}/recordings/{kind}", openapi_extra=binary_reply(*RECORDINGS.values()))
def get_recording(request: ApiRequest, id: str, kind: Literal["video", "trace"]) -> HttpResponse:
    """The WebM video or Playwright trace of a closed session that asked for one."""
    return recording_response(find_session(request.auth, id), kind)


@router.get("/sessions/{id}/downloads/{number}", openapi_extra=binary_reply("application/octet-stream"))
def get_download(request: ApiRequest, id: str, number: int) -> HttpResponse:
    """A file that a step's `metadata.downloads` names."""
    return download_response(find_session(request.auth, id), number)


@router.post("/sessions/{id}/plan", response=ArtifactOut)
def save_as_plan(request: ApiRequest, id: str, body: SavePlanIn = _NO_CHOICES) -> ArtifactOut:
    """Propose the session's successful steps as a BrowserPlan."""
    return describe_artifact(
        plans.save_as_plan(request.auth, find_session(request.auth, id), body.title, body.repo)
    )


@router.post("/sessions/{id}/login", response=LoginOut)
def save_login(request: ApiRequest, id: str, body: LoginIn) -> LoginOut:
    """Keep the session's cookies and storage, so that a later one can start with `login: name`."""
    login = actions.save_login(request.auth, find_session(request.auth, id), body.name)
    return LoginOut(name=login.name, hosts=login.hosts)


@router.get("/logins", response=list[LoginOut])
def list_logins(request: ApiRequest) -> list[LoginOut]:
    """Your saved logins."""
    logins = SavedLogin.objects.filter(owner=request.auth).order_by("name")
    return [LoginOut(name=login.name, hosts=login.hosts) for login in logins]


@router.delete("/logins/{name}", response=LoginOut)
def forget_login(request: ApiRequest, name: str) -> LoginOut:
    """Forget one of your saved logins."""
    login = SavedLogin.objects.filter(owner=request.auth, name=storable(name)).first()
    if login is None:
        raise NotFound(f"You have no saved login named {storable(name, 100)}.")
    access.remove_grant(request.auth, login)
    return LoginOut(name=login.name, hosts=login.hosts)
