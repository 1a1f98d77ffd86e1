"""BrowserPlans on the server: reading one, running an approved one, and saving a session as one."""

from typing import Any

from django.db import transaction

from executor.browser import (
    BrowserError,
    BrowserPlan,
    Code,
    TypedPasswords,
    find_browser,
    install_hint,
    names_in,
    outline,
    parse_plan,
)
from executor.code import Envelope
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.artifacts.actions import Submission, submit
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import record, recording_refusals
from ricefactor.lib.errors import Invalid, Refusal
from ricefactor.repos.actions import find_repository
from ricefactor.runs.ending import succeed
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run
from ricefactor.screenshots.models import Screenshot
from ricefactor.sessions import access, lifecycle
from ricefactor.sessions.actions import stored_options
from ricefactor.sessions.hosting import HostedSession, hosting
from ricefactor.sessions.models import PlanLogin, Session


def read_plan(payload: object) -> BrowserPlan:
    """The plan in an artifact's payload, or a refusal that names the faulty field."""
    try:
        return parse_plan(payload)
    except BrowserError as error:
        raise Invalid(error.code.value, f"payload: {error.message}") from None


def plan_can_run(envelope: Envelope) -> None:
    """Refuse a BrowserPlan that could not run, before anyone reviews it."""
    if envelope.artifact_type == "BrowserPlan":
        read_plan(envelope.to_dict()["payload"])


def note_missing_grants(artifact: Artifact, actor: User) -> None:
    """Add a note for each missing secret or login. A worker's environment may still have the secret."""
    if artifact.type == "BrowserPlan":
        revision, plan = artifact.revision, read_plan(payload_of(artifact))
        if missing := access.missing_grants(_session_for(artifact, plan, None)):
            revision.notes = [*revision.notes, *missing]
            revision.save(update_fields=["notes"])


def payload_of(artifact: Artifact) -> Any:
    """The payload of a BrowserPlan's current revision."""
    envelope = artifact.revision.envelope
    return envelope.to_dict()["payload"] if envelope else None


def run_approved_plan(run: Run, log: RunLog) -> None:
    """Run an approved BrowserPlan. If it fails, `spend_approval` decides whether it needs a new approval."""
    artifact = Artifact.objects.get(pk=str(run.subject_id))
    facts = {"executor": "browser_executor", "mode": run.params["mode"], "digest": run.params["digest"]}
    with recording_refusals("artifact.run", run.requested_by, subject=artifact, **facts):
        approvers = gate.require_approved(artifact, run.params["digest"]).approvers
        plan = read_plan(payload_of(artifact))
        session = _session_for(artifact, plan, run)
        engine = access.configure(session).browser or "chromium"
        if not find_browser(engine):
            raise Refusal(Code.BROWSER_LAUNCH_FAILED, f"No {engine} was found. {install_hint(engine)}")
        if run.params["mode"] == "dry_run":
            for line in outline(plan.steps):
                log(f"{'  ' * line.depth}{line.number} {line.text}")
            return
        with transaction.atomic():
            session.save(force_insert=True)
            lifecycle.activate(session, run.requested_by, f"plan approved by {', '.join(approvers)}")
    run.result = {"sessionId": str(session.pk)}
    with hosting(session, log) as hosted:
        _run_steps(plan, hosted)
    with transaction.atomic():
        artifact.lock()
        run.refresh_from_db(fields=["cancel_requested"])
        if run.cancel_requested:
            raise Refusal("CANCELLED", "The plan was stopped just as its last step ended.")
        if succeed(run, log):
            artifact.move_to(Status.APPLIED)
            summary = f"Ran: {artifact}"
            record(
                "artifact.executed",
                run.requested_by,
                summary,
                subject=artifact,
                approved_by=approvers,
                **facts,
            )


def spend_approval(session: Session) -> None:
    """Void a failed plan's approvals if it gave input to a site, since a new run would repeat that input."""
    artifact = session.plan
    if artifact is None or not session.may_have_acted():
        return
    artifact.lock()
    if artifact.status in REVIEWABLE and artifact.status != Status.CHANGES_REQUESTED:
        gate.void_decisions(artifact)
        gate.reconsider(artifact)


def save_as_plan(actor: User, session: Session, title: str = "", repo: str = "") -> Artifact:
    """Propose the steps that worked in a session as a BrowserPlan. Its screenshots are kept as evidence."""
    repository = find_repository(actor, repo) if repo else session.repository
    if repository is None:
        raise Invalid("INVALID_REQUEST", "repo: this session has no repository, so name one for the plan.")
    payload = payload_of(session.plan) if session.plan else _recorded_payload(session)
    envelope = {"artifact_type": "BrowserPlan", "artifact_version": "1.0", "payload": payload}
    artifact = submit(actor, repository, Submission(envelope=envelope), title.strip() or session.title)
    with transaction.atomic():
        Session.objects.filter(pk=session.pk).update(saved_as=artifact)
        if session.login and (owner := access.login_owner(session)) != artifact.author:
            PlanLogin.objects.update_or_create(
                plan=artifact, defaults={"digest": artifact.digest, "owner": owner}
            )
        Screenshot.objects.filter(session_id=str(session.pk)).update(kept=True)
    return artifact


def _session_for(artifact: Artifact, plan: BrowserPlan, run: Run | None) -> Session:
    return Session(
        title=artifact.title,
        owner=artifact.author,
        repository=artifact.repository,
        plan=artifact,
        run=run,
        options=stored_options(plan),
        secret_names=plan.secrets,
        login=plan.login or "",
    )


def _run_steps(plan: BrowserPlan, hosted: HostedSession) -> None:
    """Run the plan's steps. Errors number them as the timeline does, counting each step of a BATCH."""
    session = hosted.session

    def require_unstopped(when: str) -> None:
        if not hosted.may_go_on() and hosted.ended_as != Session.Status.CRASHED:
            raise Refusal("CANCELLED", f"The plan was stopped {when}. {hosted.interruption}".strip())

    for command in plan.steps:
        done = session.step_count
        while session.step_count == done:  # Nothing runs for as long as a person has the browser.
            hosted.control.free.wait()
            require_unstopped(f"before step {done + 1}")
            error = hosted.run(command, rate_limited=False).error
        if error:
            require_unstopped(f"during step {session.step_count}")
            step = session.steps.filter(number__gt=done, success=False).order_by("number").first()
            number, words = (step.number, step.description) if step else (done + 1, command.action)
            raise Refusal(error.code.value, f"Step {number} ({words[:200]}) failed: {error.message}")
    hosted.control.free.wait()
    require_unstopped("at its end")


def _recorded_payload(session: Session) -> dict[str, Any]:
    passwords, steps = TypedPasswords(), []
    for replay, facts in session.steps.order_by("number").values_list("replay", "metadata"):
        if replay:  # Sessions of older versions stored passwords as they were typed.
            if facts.get("passwordField"):
                passwords.note(replay.get("parameters", {}).get("text"))
            steps.append(passwords.hidden(replay))
    if not steps:
        raise Refusal(
            "NOTHING_TO_SAVE", "No step of this session acted on a page, so there is no plan to save."
        )
    extras = {
        "secrets": list(dict.fromkeys([*session.secret_names, *names_in(steps)])),
        "login": session.login,
    }
    unsafe = ("video", "trace") if extras["secrets"] else ()  # They would hold the secrets.
    options = {name: value for name, value in session.options.items() if name not in unsafe}
    return {**options, **{name: value for name, value in extras.items() if value}, "steps": steps}
