"""Starting the run that carries out an approved artifact."""

import uuid
from collections.abc import Iterator
from contextlib import suppress

from django.db import transaction
from django.db.models import Q

from executor.code.port import ExecutionMode
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.actions import approve
from ricefactor.approvals.models import Status
from ricefactor.approvals.policy import policy_of
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.artifacts.staleness import refresh_staleness
from ricefactor.audit.actions import recording_refusals
from ricefactor.errors import Refusal
from ricefactor.runs.actions import enqueue
from ricefactor.runs.models import Run

#: The job that carries out each type. Its run's params are `mode`, `commit` and the approved `digest`.
RUN_KINDS = {**dict.fromkeys(CHANGE_TYPES, "apply"), "BrowserPlan": "browse"}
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
        if artifact.type not in RUN_KINDS:
            raise Refusal("NOT_EXECUTABLE", f"A {artifact.type} is a document; there is nothing to run.")
        if artifact.type in CHANGE_TYPES:
            artifact.repo.require_reachable()
        refresh_staleness(artifact)
        with transaction.atomic():
            artifact.lock()
            gate.require_approved(artifact)
            gate.require_not_started(artifact)
            for needed in _unmet_dependencies(artifact):
                raise Refusal("DEPENDENCY_UNMET", f"It depends on “{needed}”, which is {needed.status}.")
            return _enqueue(actor, artifact, mode, commit)


def approve_and_apply(actor: User, artifact: Artifact, digest: str, *, commit: bool = False) -> Run | None:
    """Approve, then apply. None if the policy still wants more before it counts as approved."""
    approve(actor, artifact, digest)
    if started := artifact.runs.filter(params__mode="apply", params__digest=digest).exclude(status="failure"):
        return started.latest("created_at")
    if artifact.status != Status.APPROVED:
        return None
    return start_run(actor, artifact, ExecutionMode.APPLY, commit=commit)


def apply_if_policy_says(artifact: Artifact, actor: User | None) -> None:
    """Queue the apply of a change that has just become approved, where the policy asks for that."""
    policy = policy_of(artifact)
    wanted = policy.apply_on_approval and artifact.type in CHANGE_TYPES
    if wanted and not artifact.has_started() and not any(_unmet_dependencies(artifact)):
        _enqueue(actor, artifact, ExecutionMode.APPLY, policy.commit_on_approval)


def _enqueue(actor: User | None, artifact: Artifact, mode: ExecutionMode, commit: bool) -> Run:
    verb = "Dry run" if mode is ExecutionMode.DRY_RUN else "Apply" if artifact.type in CHANGE_TYPES else "Run"
    return enqueue(
        actor,
        RUN_KINDS[artifact.type],
        f"{verb}: {artifact}",
        repository=artifact.repo,
        subject_id=artifact.pk,
        params={"mode": mode.value, "commit": commit, "digest": artifact.digest},
    )


def _unmet_dependencies(artifact: Artifact) -> Iterator[Artifact]:
    """The changes in `depends_on` that are not applied, and the documents that are not approved.

    An id that this repository does not know refers to something kept elsewhere, and holds nothing up.
    """
    envelope = artifact.revision.envelope
    for name in map(str, envelope.depends_on or ()) if envelope else ():
        named = Q(external_id=name)
        with suppress(ValueError):
            named |= Q(pk=uuid.UUID(name))
        needed = Artifact.objects.filter(named, repository=artifact.repo).order_by("-created_at").first()
        if needed is None or needed.status == Status.APPLIED:
            continue
        if needed.type in CHANGE_TYPES or needed.status != Status.APPROVED:
            yield needed
