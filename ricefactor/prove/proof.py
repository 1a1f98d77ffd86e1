"""Gathers the server's evidence for a checkout.

A copy of the base commit is registered as a folder, and the checkout's work is submitted to it as one change.
"""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models.signals import post_save

from executor.checks import clean_store, run_suite
from executor.code import Change, ExecutorError, Prepared, replace_file
from executor.code.git import position
from executor.code.paths import protection
from executor.code.prepare import prepare_change
from executor.detection import Attempt
from executor.repositories import Base, copy_base
from executor.sandbox import probe
from executor.secret_scan import mask
from executor.text import counted, name_some, storable
from ricefactor.accounts.actions import local_administrator
from ricefactor.accounts.models import User
from ricefactor.approvals.models import Policy, Status
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.artifacts.preparation import settle_or_enqueue
from ricefactor.checks import baselines, checking, configuration, proving, trials
from ricefactor.checks.evidence import kinds
from ricefactor.checks.finding import Finding
from ricefactor.checks.models import Baseline, CheckResult, Consent, Environment, store_path
from ricefactor.checks.summary import result_line
from ricefactor.prove.challenger import ChallengerOptions, set_up_challenger
from ricefactor.prove.configuring import adopt_own_file, configure
from ricefactor.prove.installation import Installation
from ricefactor.prove.progress import Progress
from ricefactor.repos.actions import add_repository
from ricefactor.repos.models import Repository
from ricefactor.runs.actions import stop_run
from ricefactor.runs.execution import execute
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run


@dataclass
class Proof:
    """A change whose evidence is all in."""

    artifact: Artifact
    #: Lines for the verdict about what was not tried.
    warnings: list[Finding] = field(default_factory=list)
    #: What was compared, and where the settings came from.
    notes: list[str] = field(default_factory=list)


def prove(
    root: Path, base: Base, installation: Installation, progress: Progress,
    *, own_files: Sequence[Path], unsandboxed: bool, pages: bool, is_request: bool = False,
    challenger: ChallengerOptions | None = None,
    on_verdict: Callable[[Proof], None] = lambda proof: None, fault_budget: int | None = None,
) -> Proof:  # fmt: skip
    """Run all evidence on the checkout's work. `own_files` are our reports, which are left out of it.

    With `pages`, only the walkthroughs run, and each is required. With `is_request`, the work is a pull
    request, so its own project file is never used. If advisory evidence is still to come when the checks
    and walkthroughs are in, `on_verdict` gets the proof so far.
    """
    settings.RICEFACTOR_PROVEN_CHECKOUT = root
    whole = copy_base(root, base.commit, installation.base)
    protected = [path for path in whole.paths if protection(path)]
    change = Change(
        tuple(
            file
            for file in whole.files
            if not {file.old_path, file.new_path} & {*protected}
            and not any(map((root / file.path).is_relative_to, own_files))
        )
    )
    start = f"{base.name} at {base.commit[:10]}" if base.commit else base.name
    size = f"{counted(len(change.files), 'file')} changed" if change.files else "Nothing has changed"
    notes = [f"{size} since {start}.", *filter(None, [base.note])]
    for note in notes:
        progress.step(note)

    if pages:
        change = adopt_own_file(root, installation.base, change)
    actor = local_administrator()
    repository = add_repository(actor, "checkout", installation.base)
    Policy.objects.update_or_create(repository=repository, defaults={"binary_files": "*"})
    configuration.save_environment(actor, repository, allow_unsandboxed=unsandboxed)
    request = set_up_challenger(actor, repository, challenger, root, base) if challenger else ""
    if challenger and not change.files:
        notes.append("With no change, the challenger has nothing to try.")
    elif challenger and not request:
        notes.append("With no --request and no commit, the challenger can find only regressions.")
    with Policy.of(repository).codebase().read("") as files:
        prepared = prepare_change(files, change) if change.files else Prepared(change)
    setting = configure(
        actor, repository, root, change, installation, progress, pages=pages, is_request=is_request
    )
    warnings = list(setting.warnings)
    if fault_budget is not None:
        repository.checks.update(fault_budget=fault_budget)
    if pages:
        repository.checks.all().delete()
        repository.walkthroughs.update(required=True)
        warnings.append(Finding("warning", "Checks not run", "--pages runs only the walkthroughs."))
    if protected:
        warnings.append(Finding("warning", "Left out", f"No change may touch {name_some(protected)}"))

    kept = installation.folder / f"baselines-{'sandboxed' if probe().available else 'unsandboxed'}.json"
    if Environment.of(repository).setup:  # Borrowed dependencies may have changed since the last proof.
        _load_baselines(repository, kept)
    for check in repository.checks.filter(name__in=setting.attempts):
        attempt = setting.attempts[check.name]
        # A baseline must go on past files that do not load, and detection's run did not.
        if attempt.run and not (attempt.run.results and attempt.run.results.unloaded):
            baselines.remember(check, attempt.tree, attempt.run, Environment.of(repository))
    branch = position(root).branch
    title = f"{root.name}{'' if branch == 'HEAD' else f', {branch}'}, against {start}"
    artifact = _submit(actor, repository, prepared, title, request)

    def so_far() -> Proof:
        return Proof(Artifact.objects.get(pk=artifact.pk), warnings, notes + setting.notes)

    try:
        _run_evidence(artifact, setting.attempts, progress)
    finally:
        _save_baselines(kept)
    if Run.objects.active().exists():
        on_verdict(so_far())
        _run_advisory(artifact, progress)
    clean_store(store_path())
    return so_far()


@transaction.atomic
def _submit(actor: User, repository: Repository, prepared: Prepared, title: str, request: str) -> Artifact:
    """Store the change, which may be empty, and queue its evidence. It is the user's, so it may be set up."""
    artifact = Artifact.objects.create(
        repository=repository,
        author=actor,
        type="Diff",
        title=storable(title, 200),
        description=mask(request),
        status=Status.PREPARING,
    )
    settle_or_enqueue(actor, artifact, Revision(author=actor, number=1, is_patch=True, source=b""), prepared)
    artifact.consents.create(digest=artifact.digest, kind=Consent.Kind.SETUP, user=actor)
    artifact.challenges.update(asked_by=actor)  # So the challenger runs even if a check fails.
    return artifact


def _run_evidence(artifact: Artifact, attempts: Mapping[str, Attempt], progress: Progress) -> None:
    """Execute the queued runs in this thread, the checks first. Each check's status is shown at once."""

    def show_status(instance: CheckResult, **signal: Any) -> None:
        if not instance.is_active:
            progress.step(f"Check {result_line(instance)}")

    def show_log(text: str) -> None:
        # That run takes as long as the check itself, so it is a step of its own.
        (progress.step if text == proving.ON_OLD_CODE else progress.detail)(text)

    RunLog.echo = show_log
    logging.getLogger("executor.browser").setLevel(logging.CRITICAL)  # The verdict names a step that fails.
    post_save.connect(show_status, CheckResult)
    try:
        advisory = [kind.run_kind for kind in kinds() if kind.model.is_advisory]
        queued = (
            Run.objects.filter(status=Run.Status.QUEUED).exclude(kind__in=advisory).order_by("created_at")
        )
        while run := queued.filter(kind="check").first() or queued.first():
            progress.step(run.title.removesuffix(f": {artifact}"))
            if run.kind == "check" and not artifact.revision.files:
                _check_unchanged(run, attempts)
            else:
                execute(run)
    finally:
        post_save.disconnect(show_status, CheckResult)


def _run_advisory(artifact: Artifact, progress: Progress) -> None:
    """Execute the runs that follow the first verdict. An interrupt skips them, and the verdict stands."""
    queued = Run.objects.filter(status=Run.Status.QUEUED).order_by("created_at")
    try:
        while run := queued.first():
            progress.step(run.title.removesuffix(f": {artifact}"))
            execute(run)
    except KeyboardInterrupt:
        while run := queued.first():
            stop_run(None, run, "the proof was interrupted")


def _check_unchanged(run: Run, attempts: Mapping[str, Attempt]) -> None:
    """With no change, a check runs only once, and not at all if detection has just run it."""
    result, log = CheckResult.objects.get(run=run), RunLog(run)
    check = result.artifact.repo.checks.get(name=result.name)
    run.delete()
    result.run = None
    if (attempt := attempts.get(check.name)) and attempt.run:
        tried, tree = attempt.run, attempt.tree
    else:
        try:
            with trials.workspace(trials.Subject(check.repository), log, None, check) as space:
                tried, tree = run_suite(space, check.suite, log=log, cancelled=lambda: False), space.tree
        except ExecutorError as error:
            checking.store_not_run(result, error, log)
            return
        if not (tried.results and tried.results.unloaded):
            baselines.remember(check, tree, tried, Environment.of(check.repository))
    result.tree, result.sandboxed = tree, probe().available
    checking.store_without_change(result, tried, log)


def _load_baselines(repository: Repository, path: Path) -> None:
    with suppress(FileNotFoundError, ValueError, TypeError):  # It is only a cache.
        rows = json.loads(path.read_bytes())
        Baseline.objects.bulk_create([Baseline(repository=repository, **row) for row in rows])


def _save_baselines(path: Path, most: int = 20) -> None:
    rows = Baseline.objects.order_by("-pk").values("key", "passed", "outcomes", "flaky")[:most]
    replace_file(path, json.dumps(list(rows)[::-1]).encode())
