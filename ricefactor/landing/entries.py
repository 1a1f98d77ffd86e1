"""A branch's merge queue. Its entries are the runs that apply changes, in the order they were asked for.

An entry is `queued` until the moment of its push. It is then `running`, and its result names the commits
that it may have become, so that after a crash the remote can be asked whether one of them arrived.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from executor.code import AlreadyAppliedError, ConflictError, ExecutorError, StaleChangeError
from executor.code.git import Position
from executor.code.prepare import prepare_change
from executor.repositories import Remote
from executor.text import lines_of
from ricefactor.approvals import gate
from ricefactor.approvals.models import Policy, Status
from ricefactor.approvals.standing import Standing
from ricefactor.artifacts.commits import Merged, merge
from ricefactor.artifacts.models import LANDING_QUEUE, Artifact
from ricefactor.artifacts.staleness import mark_stale, note_merge, require_still_fitting
from ricefactor.landing.recording import approved_change, record_success
from ricefactor.lib.errors import Refusal
from ricefactor.messaging import wakeups
from ricefactor.repos.duplicates import require_original
from ricefactor.repos.models import Repository
from ricefactor.runs.ending import fail
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run, RunQuerySet


@dataclass(frozen=True)
class Stacked:
    """An entry that can land on top of those before it."""

    run: Run
    merged: Merged
    standing: Standing
    #: The policy's way of landing when the round began.
    landing: str

    @property
    def skips_a_check(self) -> bool:
        """Whether an admin's override lets it land although a required check fails."""
        return any(check.overridden for check in self.standing.checks)


def entries(repository: Repository | None = None, branch: str | None = None) -> RunQuerySet:
    """Those that have yet to land or be thrown out, first come first."""
    rows = Run.objects.active().filter(queue=LANDING_QUEUE).order_by("created_at")
    rows = rows.filter(repository=repository) if repository else rows
    return rows if branch is None else rows.filter(params__branch=branch)


def note(run: Run, state: str, text: str = "", **result: object) -> None:
    """Say where an entry stands, on the queue's page and, with `text`, in its log."""
    if run.result.get("state") != state or result:
        run.result |= {"state": state, **result}
        Run.objects.active().filter(pk=run.pk).update(result=run.result)
        wakeups.announce(run.pk, wakeups.CHANGES)
        if text:
            log = RunLog(run)
            log(text)
            log.flush()


def stack_on(policy: Policy, run: Run, onto: str, ahead: Collection[object]) -> Stacked:
    """Merge an entry with `onto`, and weigh the result.

    `ahead` are the proposals that `onto` holds already.
    """
    artifact, remote = Artifact.of_run(run), policy.repository.remote(lines_of(policy.binary_files))
    gate.require_approved(artifact, run.params["digest"])
    require_original(artifact.repo)
    approved_change(artifact)
    parent = artifact.parent
    if parent and parent.status != Status.APPLIED and parent.pk not in ahead:
        raise Refusal("DEPENDENCY_UNMET", f"It is stacked on “{parent}”, which has not landed.")
    merged = merge(remote, artifact, onto)
    require_still_fitting(policy, merged)
    with remote.read(onto) as files:
        if not merged.change.files:
            raise AlreadyAppliedError("It changes no file.")
        declared = artifact.revision.declared or getattr(
            getattr(artifact.revision.envelope, "payload", None), "files", None
        )
        flags = prepare_change(files, merged.change, declared if artifact.type == "Diff" else None).flags
    if unseen := set(flags) - set(artifact.revision.flags):
        raise StaleChangeError(
            f"Merged with {artifact.branch}, it has what nobody reviewed: {', '.join(unseen)}."
        )
    with transaction.atomic():
        artifact.lock()
        if artifact.current_id == merged.artifact.current_id:
            note_merge(merged)
    return Stacked(run, merged, gate.require_approved(artifact, run.params["digest"]), policy.landing)


@transaction.atomic
def throw_out(run: Run, error: Refusal | ExecutorError, log: RunLog) -> None:
    """End an entry that cannot land, and send its proposal back if it no longer fits."""
    artifact = Artifact.of_run(run)
    artifact.lock()
    if isinstance(error, AlreadyAppliedError) and artifact.status == Status.APPROVED:
        own = RunLog(run)
        own(f"{error} No commit was made.")
        record_success(run, own, artifact, gate.standing(artifact).approvers, None)
    elif fail(run, RunLog(run), error.code, str(error)):
        if isinstance(error, ConflictError | StaleChangeError):
            mark_stale(artifact, str(error), error.code)
        log(f"Thrown out: {artifact}. {error}", "WARN")


@transaction.atomic
def claim(stack: Sequence[Stacked], commits: Sequence[str], status: Run.Status = Run.Status.RUNNING) -> None:
    """The last look before a push. Raises `Changed` if anything about these entries has changed."""
    for entry in sorted(stack, key=lambda entry: entry.merged.artifact.pk):
        entry.merged.artifact.lock()
    for entry, commit in zip(stack, commits, strict=True):
        run = Run.objects.select_for_update(no_key=True).get(pk=entry.run.pk)
        try:
            now = gate.require_approved(Artifact.of_run(run), run.params["digest"])
        except Refusal:
            raise Changed from None
        if (
            run.status != Run.Status.QUEUED
            or run.cancel_requested
            or now.approvers != entry.standing.approvers
            or now.policy.landing != entry.landing
        ):
            raise Changed
        run.result |= {
            "state": "pushing",
            "commits": {**run.result.get("commits", {}), commit: now.approvers},
        }
        run.status, run.started_at = status, timezone.now()
        run.save(update_fields=["status", "started_at", "result"])
        entry.run.refresh_from_db()
    wakeups.announce(wakeups.CHANGES)


class Changed(Exception):
    """The queue is not as it was when this round began."""


def settle(remote: Remote, repository: Repository, onto: Position) -> None:
    """Record the entries whose commits the freshly fetched branch holds, and let the others wait again."""
    for run in entries(repository, onto.branch).filter(result__has_key="commits"):
        pushed = run.result["commits"]
        if landed := next((commit for commit in pushed if remote.contains(onto.commit, commit)), None):
            record_landing(run, landed, pushed[landed])
        elif run.cancel_requested:
            fail(run, RunLog(run), "CANCELLED", "The run was cancelled before its change landed.")
        else:
            Run.objects.filter(pk=run.pk, status=Run.Status.RUNNING).update(status=Run.Status.QUEUED)


@transaction.atomic
def record_landing(run: Run, commit: str, approvers: list[str], **details: object) -> None:
    """The remote's branch holds the entry's change. Saying so twice changes nothing."""
    artifact, log = Artifact.of_run(run), RunLog(run)
    artifact.lock()
    if artifact.status != Status.APPLIED:
        log(f"Landed on {artifact.branch} as {commit[:12]}, approved by {', '.join(approvers)}.")
        record_success(run, log, artifact, approvers, commit, **details)
