"""Starting the run that carries out an approved artifact."""

from contextlib import suppress

from django.db import transaction

from executor.code import ExecutionMode
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.actions import approve
from ricefactor.approvals.models import Status
from ricefactor.approvals.rulebook import rules
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.audit.actions import recording_refusals
from ricefactor.lib.errors import Refusal
from ricefactor.runs.actions import enqueue
from ricefactor.runs.models import Run

#: The types that can be carried out, each with the name that the audit trail gives its executor.
EXECUTORS = {
    "Diff": "diff_executor",
    "ScaffoldPlan": "scaffold_executor",
    "RefactorPlan": "refactor_executor",
    "BrowserPlan": "browser_executor",
}


def start_run(actor: User, artifact: Artifact, mode: ExecutionMode, *, commit: bool = False) -> Run:
    """Queue an approved artifact's dry run or apply. Anyone with access may; the approval is the gate."""
    executor = EXECUTORS.get(artifact.type, "gate")
    with recording_refusals("artifact.run", actor, subject=artifact, executor=executor, mode=mode.value):
        if artifact.type not in EXECUTORS:
            raise Refusal("NOT_EXECUTABLE", f"A {artifact.type} is a document; there is nothing to run.")
        if artifact.type in CHANGE_TYPES:
            artifact.repo.require_reachable()
        gate.refresh(artifact)
        with transaction.atomic():
            artifact.lock()
            if commit and mode is ExecutionMode.APPLY and awaits_commit(artifact):
                gate.require_not_started(artifact)
                return _enqueue(actor, artifact, mode, commit)
            for requirement in rules().start:
                requirement(artifact)
            return _enqueue(actor, artifact, mode, commit)


def awaits_commit(artifact: Artifact) -> bool:
    """Return whether the change was written to a folder without a commit, which can still be made."""
    written = artifact.status == Status.APPLIED and artifact.type in CHANGE_TYPES and artifact.revision.files
    return bool(written and artifact.revision.digest and not (artifact.commit or artifact.revision.head))


def approve_and_apply(actor: User, artifact: Artifact, digest: str, *, commit: bool = False) -> Run | None:
    """Approve, then apply. None if the policy still wants more before it counts as approved."""
    approve(actor, artifact, digest)
    applies = artifact.runs.filter(params__mode="apply", params__digest__in=artifact.digests())
    if started := applies.exclude(status="failure"):
        return started.latest("created_at")
    if artifact.status != Status.APPROVED:
        return None
    return start_run(actor, artifact, ExecutionMode.APPLY, commit=commit)


def apply_if_policy_says(artifact: Artifact, actor: User | None) -> None:
    """Queue the apply of a change that has just become approved, where the policy asks for that."""
    policy = gate.last_standing(artifact).policy
    if policy.apply_on_approval and artifact.type in CHANGE_TYPES:
        with suppress(Refusal):  # It stays approved, and Apply will say what it waits for.
            for requirement in rules().start:
                requirement(artifact)
            _enqueue(actor, artifact, ExecutionMode.APPLY, policy.commit_on_approval)


def _enqueue(actor: User | None, artifact: Artifact, mode: ExecutionMode, commit: bool) -> Run:
    is_change, is_dry = artifact.type in CHANGE_TYPES, mode is ExecutionMode.DRY_RUN
    if is_change and not is_dry:
        run = rules().request_landing(actor, artifact, commit)
    else:
        run = _enqueue_run(actor, artifact, mode, commit)
    if not is_dry and artifact.status == Status.APPROVED:
        rules().keep_turn(artifact, gate.last_standing(artifact), actor)
    return run


def _enqueue_run(actor: User | None, artifact: Artifact, mode: ExecutionMode, commit: bool) -> Run:
    is_change, is_dry = artifact.type in CHANGE_TYPES, mode is ExecutionMode.DRY_RUN
    return enqueue(
        actor,
        "dry_run" if is_change else "browse",
        f"{'Dry run' if is_dry else 'Run'}: {artifact}",
        repository=artifact.repo,
        subject_id=artifact.pk,
        params={"mode": mode.value, "commit": commit, "digest": artifact.digest},
    )
