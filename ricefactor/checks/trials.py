"""What checks and comparisons share: starting, a workspace that honours people's say-so, and ending."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from django.conf import settings
from django.db import transaction

from executor.checks import Project, Workspace, open_workspace
from executor.code import Change
from executor.code.git import Position
from executor.sandbox import probe
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.artifacts.commits import ground_of, merge
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.models import Check, CheckResult, Comparison, Consent, Environment, Trial, store_path
from ricefactor.checks.results import NO_SANDBOX, consents_of, manifests_were_allowed
from ricefactor.checks.secrets import values_in
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.messaging import wakeups
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch_if_possible
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

T = TypeVar("T", CheckResult, Comparison)
NOT_NEEDED = "NOT_NEEDED"


@dataclass(frozen=True)
class Subject:
    """What is tried: a change on a working tree as it stands, or on a remote's commit."""

    repository: Repository
    #: With none, an admin is trying the branch itself.
    artifacts: Sequence[Artifact] = ()
    change: Change | None = None
    #: For a remote: the commit, and git's tree once the change is made to it.
    at: Position | None = None
    tree: str = ""
    #: For a stacked proposal: the commit to set up on, if `at` holds proposals that may not have the network.
    setup_commit: str = ""
    #: An approved change may have the network, so it gets its own set-up if it needs one.
    is_approved: bool = False

    @classmethod
    def of(cls, artifact: Artifact) -> "Subject":
        """A proposal on its branch as that is now."""
        if not artifact.repo.is_remote:
            return cls(artifact.repo, [artifact], artifact.revision.change)
        fetch_if_possible(artifact.repo)
        remote = artifact.repo.remote()
        tip = remote.position(artifact.branch).commit
        ground = ground_of(remote, artifact, tip)
        merged = merge(remote, artifact, ground)
        at, setup_commit = Position(artifact.branch, ground), "" if _may_set_up(artifact.parent) else tip
        return cls(artifact.repo, [artifact], merged.change, at, merged.tree, setup_commit)


def _may_set_up(parent: Artifact | None) -> bool:
    """Whether a proposal and all below it have landed, are approved, or were allowed their own set-up."""
    if parent is None or parent.status == Status.APPLIED:
        return True
    allowed = parent.status == Status.APPROVED or Consent.Kind.SETUP in consents_of(parent)
    return allowed and _may_set_up(parent.parent)


def project_of(environment: Environment, at: Position | None, *, allow_unsandboxed: bool) -> Project:
    """A repository as the engine runs its code: a remote at that commit, or a working tree as it stands."""
    repository = environment.repository
    return Project(
        repository.root,
        store_path(),
        environment.setup,
        hidden=(Path(settings.RICEFACTOR_HOME),),
        memory_mb=environment.memory_mb,
        allow_unsandboxed=allow_unsandboxed,
        remote=(repository.codebase(), at) if at else None,
    )


@contextmanager
def workspace(
    subject: Subject, log: RunLog, change: Change | None, check: Check | None = None
) -> Iterator[Workspace]:
    """A scratch copy with the subject's change, a part of it, or none. Refuses where it may not run."""
    repository, sandbox = subject.repository, probe()
    environment, consents = Environment.of(repository), [consents_of(each) for each in subject.artifacts]
    # With no proposal there is only the branch's own code, which an admin asked to run.
    allowed = environment.allow_unsandboxed or all(Consent.Kind.UNSANDBOXED in given for given in consents)
    if not sandbox.available:
        if not allowed:
            choice = "Or read the change, and let it run without a sandbox on its review page."
            raise Refusal(
                NO_SANDBOX, f"Not run: there is no sandbox. {sandbox.reason} {sandbox.hint} {choice}"
            )
        log("Running without a sandbox, as a person has allowed.", "WARN")
    project = project_of(environment, subject.at, allow_unsandboxed=allowed)
    whole = change is not None and change is subject.change
    release_connection()
    if subject.change:
        log.masker.learn(values_in(subject.change))
    opened = partial(
        open_workspace,
        replace(project, setup_commit=subject.setup_commit),
        change,
        log=log,
        cancelled=log.cancelled.is_set,
        set_up_change=whole and any(Consent.Kind.SETUP in given for given in consents),
        set_up_inputs=whole
        and bool(environment.setup)
        and any(map(manifests_were_allowed, subject.artifacts)),
        reports=[path for path in (check.junit, check.coverage) if path] if check else [],
    )
    with ExitStack() as stack:
        space = stack.enter_context(opened())
        if whole and subject.is_approved and space.outdated:
            stack.close()
            space = stack.enter_context(opened(set_up_change=True))
        yield replace(space, tree=subject.tree) if whole and subject.tree else space


def _moved_on(artifact: Artifact) -> str:
    """The output of a trial that nobody needs any more."""
    if artifact.status in REVIEWABLE:
        return "Not run: a newer revision or run took its place."
    return f"Not run: the proposal is {artifact.status}."


def begin(model: type[T], run: Run, log: RunLog) -> T | None:
    """The run's trial, marked as running. None if it has its outcome, or nobody needs one any more."""
    trial = model.objects.select_related("artifact__repository", "artifact__current").get(run=run)
    artifact = trial.artifact
    if not trial.is_active:
        return None
    if not trial.current or trial.digest not in artifact.tried_digests() or artifact.status not in REVIEWABLE:
        trial.status, trial.error_code = Trial.Status.FAILED, NOT_NEEDED
        trial.output = _moved_on(artifact)
        log(trial.output)
        finish(trial)
        return None
    model.objects.filter(pk=trial.pk).update(status=Trial.Status.RUNNING)
    wakeups.announce(artifact.pk, wakeups.CHANGES)
    return trial


@transaction.atomic
def finish(trial: CheckResult | Comparison, *fields: str) -> None:
    """Store a trial's outcome and these further fields, and let the gate weigh it."""
    trial.artifact.lock()
    trial.save(update_fields=["status", "output", "error_code", "tree", "sandboxed", *fields])
    gate.reconsider(Artifact.objects.get(pk=trial.artifact_id))  # Afresh: its flags may have changed.
    wakeups.announce(trial.artifact.pk, wakeups.CHANGES)


def abandon(model: type[T], run: Run) -> None:
    """End the trial of a run that stopped without an outcome, so that nothing waits for it."""
    for trial in model.objects.filter(run=run, status__in=Trial.ACTIVE):
        trial.status, trial.error_code = Trial.Status.FAILED, run.error_code
        trial.output = "\n".join(run.errors)
        if run.error_code == "CANCELLED" and not (trial.current and trial.artifact.status in REVIEWABLE):
            trial.error_code, trial.output = NOT_NEEDED, _moved_on(trial.artifact)
        finish(trial)
