"""Opening, driving and closing interactive sessions."""

import hashlib
import json
import threading
from contextlib import suppress
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet

from executor.browser import BrowserError, CommandResponse, PageOptions, parse_command
from executor.text import storable, storable_json
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import Status
from ricefactor.audit.actions import record, recording_refusals
from ricefactor.lib.db import find_by_id
from ricefactor.lib.errors import Forbidden, Invalid, Refusal
from ricefactor.lib.sealing import seal
from ricefactor.messaging import wakeups
from ricefactor.repos.actions import find_repository
from ricefactor.runs.actions import await_run, enqueue
from ricefactor.runs.models import Run
from ricefactor.sessions import access, driving, lifecycle
from ricefactor.sessions.models import SavedLogin, Session, SessionRequest
from ricefactor.sessions.schemas import SessionIn

_START_SECONDS = 60


def find_session(user: User, identifier: object) -> Session:
    """The session with this id, if the user may see it."""
    return find_by_id(Session.objects.visible_to(user), identifier, "session")


def list_sessions(user: User, status: str | None = None, workflow_id: str = "") -> QuerySet[Session]:
    """The sessions that the user may see, optionally of one status or workflow."""
    wanted = {"status": status, "workflow_id": storable(workflow_id)}
    rows = Session.objects.visible_to(user).filter(**{name: value for name, value in wanted.items() if value})
    return rows.select_related("owner", "repository", "request", "run")


def stored_options(options: PageOptions) -> Any:
    """The options as a session's row holds them: only what differs from the defaults."""
    unused: Any = {"screenshots": {"directory", "cleanup"}}
    return storable_json(
        options.page_options().model_dump(mode="json", exclude_defaults=True, exclude=unused)
    )


def open_session(actor: User, wanted: SessionIn) -> Session:
    """Ask for a session. It starts now if a reviewer asks or its hosts are allowed, and otherwise waits."""
    if not wanted.hosts:
        raise Invalid("INVALID_REQUEST", 'hosts: name the hosts that the session may reach, as "host:port".')
    session = Session(
        title=storable(wanted.title.strip() or f"Browse {', '.join(wanted.hosts)}", 300),
        owner=actor,
        repository=find_repository(actor, wanted.repo) if wanted.repo else None,
        workflow_id=storable(wanted.workflow_id),
        options=stored_options(wanted),
        secret_names=sorted({*wanted.secrets, *wanted.stored_secrets}),
        sealed_secrets=seal(wanted.secrets) if wanted.secrets else "",
        login=storable(wanted.login),
    )
    with recording_refusals("session.open", actor, repository=session.repository, hosts=wanted.hosts):
        access.configure(session)
        with transaction.atomic():
            session.save(force_insert=True)
            if actor.can_review:
                lifecycle.activate(session, actor, "opened by an approver")
            elif not (wanted.stored_secrets or wanted.scripts) and access.hosts_are_allowed(session):
                lifecycle.activate(session, actor, "hosts allowed by an admin")
            else:
                _request_approval(session)
    if session.status == Session.Status.ACTIVE:
        _start_browser(session)
    return session


def find_request(session: Session) -> SessionRequest:
    """The session's proposal, to approve or reject."""
    request = SessionRequest.objects.filter(session=session).first()
    if request is None or not request.digest:  # One without a digest is only a call for help.
        raise Refusal("ALREADY_APPROVED", "This session needed no approval; close it to stop it.")
    return request


def await_decision(session: Session, timeout: float) -> Session:
    """The session once it is no longer pending or has been sent back, or after `timeout` seconds."""
    pending = Session.objects.filter(pk=session.pk, status=Session.Status.PENDING)
    pending = pending.exclude(request__status=Status.CHANGES_REQUESTED)
    wakeups.wait_until(session.pk, lambda: not pending.exists(), timeout)
    session.refresh_from_db()
    return session


def run_command(actor: User, session: Session, command: dict[str, Any]) -> dict[str, Any]:
    """Run `{action, parameters}` and return the CommandResponse as JSON data, also if the command fails."""
    _require_driver(actor, session)
    try:
        parse_command(command)
    except BrowserError as error:
        return CommandResponse.refusal(error).to_json()
    if not session.worker:
        _start_browser(session)
    return dict(driving.ask(session, "command", command))


def change_control(actor: User, session: Session, *, take: bool) -> None:
    """Take a session's mouse and keyboard, or hand them back. Any reviewer may hand back for another."""
    actor.require_reviewer("take over a session")
    lifecycle.require_active(session)
    if not session.worker:
        raise Refusal("NOT_STARTED", "Its browser has not started yet.")
    driving.ask(session, "take_over" if take else "hand_back", actor.pk)


def save_login(actor: User, session: Session, name: str) -> SavedLogin:
    """Keep the session's cookies and storage under a name, for the actor's later sessions on these hosts."""
    _require_driver(actor, session)
    if not session.worker:
        raise Refusal("NOTHING_TO_SAVE", "This session has not opened a page yet.")
    state = {"hosts": session.hosts, "sealed_state": driving.ask(session, "sealed_login")}
    with transaction.atomic():
        login, _ = SavedLogin.objects.update_or_create(owner=actor, name=name, defaults=state)
        record("saved_login.saved", actor, f"Login saved: {name}", subject=session, hosts=session.hosts)
    return login


def close_session(actor: User, session: Session) -> None:
    """End a session, or withdraw a pending one, and wait for its recordings. Closing twice is fine."""
    if session.owner_id != actor.pk:
        actor.require_reviewer("close the sessions of others")
    with transaction.atomic():
        # A session that has started is locked before its request, as in a call for help.
        if request := SessionRequest.objects.filter(session=session).exclude(status=Status.APPLIED).first():
            request.lock()
            if request.status not in (Status.APPLIED, Status.REJECTED):
                request.move_to(Status.REJECTED)
        # The run is marked too, so that its worker stops even if the message below is lost.
        Run.objects.active().filter(browser_sessions=session).update(cancel_requested=True)
        lifecycle.end(session, Session.Status.CLOSED, actor)
    if session.run and session.run.is_active and session.worker:
        with suppress(Refusal):
            driving.ask(session, "stop")
        await_run(session.run, 30)
        session.refresh_from_db()


def _require_driver(actor: User, session: Session) -> None:
    if session.owner_id != actor.pk:
        raise Forbidden(f"Only {session.owner}, who opened this session, can drive it.")
    if session.plan_id:
        raise Forbidden("This session runs an approved plan, and takes no other commands.")
    lifecycle.require_active(session)


def _request_approval(session: Session) -> None:
    asked = [str(session.pk), session.options, session.secret_names, session.login]
    request = SessionRequest.objects.create(
        id=session.pk,
        session=session,
        type="BrowserSession",
        title=session.title,
        author=session.owner,
        repository=session.repository,
        digest=hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest(),
    )
    gate.present(request, session.owner)


def _start_browser(session: Session) -> None:
    """Have a worker open the browser, and wait for it.

    An approval does not do this: it may come from a command line that exits straight afterwards.
    """
    # Use a new thread: where runs execute inline, it hosts the session until the session ends.
    threading.Thread(target=_enqueue_once, args=(session.pk,), name="browser-session", daemon=True).start()
    starting = Session.objects.filter(pk=session.pk, status=Session.Status.ACTIVE, worker="")
    if not wakeups.wait_until(session.pk, lambda: not starting.exists(), _START_SECONDS):
        reason = "No worker took it. Is one running for the browser queue, with a free slot?"
        lifecycle.end(session, Session.Status.FAILED, code="NO_WORKER", error=reason)
    session.refresh_from_db()
    lifecycle.require_active(session)


def _enqueue_once(session_id: object) -> None:
    try:
        with transaction.atomic():
            unstarted = Session.objects.filter(pk=str(session_id), status=Session.Status.ACTIVE, run=None)
            if session := unstarted.select_for_update(no_key=True).first():
                run = enqueue(
                    session.owner,
                    "session",
                    session.title,
                    repository=session.repository,
                    subject_id=session.pk,
                )
                unstarted.update(run=run)
    finally:
        connection.close()
