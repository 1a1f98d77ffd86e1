"""What checks and comparisons share: starting, a workspace that honours people's say-so, and ending."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar

from django.conf import settings
from django.db import transaction

from executor.checks.setup import Setup
from executor.checks.workspace import Project, Workspace, open_workspace
from executor.sandbox import probe
from ricefactor import live
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.models import CheckResult, Comparison, Consent, Environment, Trial, store_path
from ricefactor.checks.standing import NO_SANDBOX, consents_of
from ricefactor.db import release_connection
from ricefactor.errors import Refusal
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

T = TypeVar("T", CheckResult, Comparison)
NOT_NEEDED = "NOT_NEEDED"


def setup_of(environment: Environment) -> Setup | None:
    """The repository's set-up, if it has one."""
    inputs = [line.strip() for line in environment.setup_inputs.splitlines() if line.strip()]
    return Setup(environment.setup_command, inputs) if environment.setup_command else None


def workspace(artifact: Artifact, log: RunLog, *, changed: bool) -> AbstractContextManager[Workspace]:
    """A scratch copy with the artifact's change, or without. Refuses where nobody has allowed it to run."""
    environment, consents, sandbox = Environment.of(artifact.repo), consents_of(artifact), probe()
    allowed = environment.allow_unsandboxed or Consent.Kind.UNSANDBOXED in consents
    if not sandbox.available:
        if not allowed:
            choice = "Or read the change, and let it run without a sandbox on its review page."
            raise Refusal(
                NO_SANDBOX, f"Not run: there is no sandbox. {sandbox.reason} {sandbox.hint} {choice}"
            )
        log("Running without a sandbox, as a person has allowed.", "WARN")
    hidden = (Path(settings.RICEFACTOR_HOME),)
    project = Project(
        artifact.repo.root, store_path(), setup_of(environment), hidden, environment.memory_mb, allowed
    )
    change = artifact.revision.change if changed else None
    release_connection()
    return open_workspace(
        project, change, log=log, cancelled=log.cancelled.is_set, set_up_change=Consent.Kind.SETUP in consents
    )


def begin(model: type[T], run: Run, log: RunLog) -> T | None:
    """The run's trial, marked as running. None if it has its outcome, or nobody needs one any more."""
    trial = model.objects.select_related("artifact__repository", "artifact__current").get(run=run)
    artifact = trial.artifact
    if not trial.is_active:
        return None
    if not trial.current or trial.digest != artifact.digest or artifact.status not in REVIEWABLE:
        trial.status, trial.error_code = Trial.Status.FAILED, NOT_NEEDED
        trial.output = "Not run: the proposal had moved on."
        log(trial.output)
        finish(trial)
        return None
    model.objects.filter(pk=trial.pk).update(status=Trial.Status.RUNNING)
    live.announce(artifact.pk, live.CHANGES)
    return trial


@transaction.atomic
def finish(trial: CheckResult | Comparison, *fields: str) -> None:
    """Store a trial's outcome and these further fields, and let the gate weigh it."""
    trial.artifact.lock()
    trial.save(update_fields=["status", "output", "error_code", "tree", "sandboxed", *fields])
    gate.reconsider(Artifact.objects.get(pk=trial.artifact_id))  # Afresh: its flags may have changed.
    live.announce(trial.artifact.pk, live.CHANGES)


def abandon(model: type[T], run: Run) -> None:
    """A run that ended without an outcome fails its trial, so that nothing waits for it."""
    for trial in model.objects.filter(run=run, status__in=Trial.ACTIVE):
        trial.status, trial.error_code, trial.output = (
            Trial.Status.FAILED,
            run.error_code,
            "\n".join(run.errors),
        )
        finish(trial)
