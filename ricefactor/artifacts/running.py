"""Starting the run that carries out an approved artifact."""

from contextlib import suppress

from django.db import transaction

from executor.code import ExecutionMode
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.actions import approve
from ricefactor.approvals.models import Status
from ricefactor.approvals.rulebook import rules
from ricefactor.artifacts.models import CHANGE_TYPES, LANDING_QUEUE, Artifact
from ricefactor.artifacts.staleness import refresh_staleness
from ricefactor.audit.actions import recording_refusals
from ricefactor.lib.db import advisory_lock
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository
from ricefactor.runs.actions import enqueue
from ricefactor.runs.ending import fail
from ricefactor.runs.log import RunLog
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
            if commit and mode is ExecutionMode.APPLY and awaits_commit(artifact):
                gate.require_not_started(artifact)
                return _enqueue(actor, artifact, mode, commit)
            for requirement in rules().start:
                requirement(artifact)
            return _enqueue(actor, artifact, mode, commit)


def awaits_commit(artifact: Artifact) -> bool:
    """Whether it was written to a working tree without a commit, which can still be made."""
    written = artifact.status == Status.APPLIED and artifact.type in CHANGE_TYPES and artifact.revision.files
    return bool(written and artifact.revision.digest and not artifact.commit and not artifact.repo.is_remote)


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


def recall(artifact: Artifact, actor: User) -> None:
    """Take a change out of the merge queue, unless it is being pushed. A BrowserPlan that runs is stopped."""
    if artifact.type == "BrowserPlan":
        artifact.runs.active().update(cancel_requested=True)
    waiting = artifact.runs.filter(queue=LANDING_QUEUE, status=Run.Status.QUEUED)
    for run in waiting.select_for_update(no_key=True):
        fail(
            run, RunLog(run), "NOT_NEEDED", f"{actor} took it out of the queue, by a decision or a revision."
        )


def start_landing(repository: Repository, branch: str) -> None:
    """Inside a transaction: see to it that a run is working on the queue of this branch."""
    advisory_lock(f"landing {repository.pk}")
    if not repository.runs.active().filter(kind="land", params__branch=branch).exists():
        enqueue(None, "land", f"Land on {branch}", repository=repository, params={"branch": branch})


def _enqueue(actor: User | None, artifact: Artifact, mode: ExecutionMode, commit: bool) -> Run:
    is_change, is_dry = artifact.type in CHANGE_TYPES, mode is ExecutionMode.DRY_RUN
    lands = is_change and not is_dry and artifact.repo.is_remote
    params = {"mode": mode.value, "commit": commit or lands, "digest": artifact.digest}
    params |= {"branch": artifact.branch} if lands else {"written": True} if awaits_commit(artifact) else {}
    run = enqueue(
        actor,
        RUN_KINDS[artifact.type],
        f"{'Dry run' if is_dry else 'Apply' if is_change else 'Run'}: {artifact}",
        repository=artifact.repo,
        subject_id=artifact.pk,
        params=params,
        held_in=LANDING_QUEUE if lands else "",
    )
    if lands:
        start_landing(artifact.repo, artifact.branch)
    return run
