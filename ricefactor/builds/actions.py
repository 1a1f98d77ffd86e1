"""Asking for builds, starting them, cancelling them and resuming them."""

import math
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from django.db import transaction

from executor.code import ExecutorError, ImplementationPlan
from executor.secret_scan import mask_json
from executor.text import storable, storable_json
from recipes import RecipeReport
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import record, recording_refusals
from ricefactor.builds import paying
from ricefactor.builds.agents import chosen_name
from ricefactor.builds.models import CHANGED, Build
from ricefactor.lib.db import find_by_id
from ricefactor.lib.errors import Invalid, Refusal
from ricefactor.messaging import wakeups
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import awaits_clone
from ricefactor.runs.actions import cancel_run
from ricefactor.spending.holding import enqueue_within_budget, is_held


@dataclass(frozen=True)
class LocalOptions:
    """What only the command line may choose, since it decides what runs on this machine."""

    agent_command: str = ""
    allow_unsandboxed: bool = False
    overrides: dict[str, object] = field(default_factory=dict)
    allowed_hosts: list[str] = field(default_factory=list)


def find_build(user: User, identifier: object) -> Build:
    """The build with this id, if the user may see it."""
    rows = Build.objects.visible_to(user).select_related("repository", "author", "run")
    return find_by_id(rows, identifier, "build")


def request_build(
    actor: User,
    repository: Repository,
    path: str,
    *,
    force: bool = False,
    local: LocalOptions | None = None,
    agent: str = "",
) -> Build:
    """Build the recipes at `path`. A person's build starts at once; an agent's waits for approval."""
    from ricefactor.builds.reading import (
        survey,  # The recipe parser is slow to load, and every command loads this.
    )

    with recording_refusals("build.request", actor, repository=repository):
        path = _tidy_path(repository, path, anywhere=local is not None)
        local = local or LocalOptions()
        found = survey(repository, path, local.overrides)
    with transaction.atomic():
        build = Build.objects.create(
            repository=repository,
            author=actor,
            type="Build",
            title=storable(f"Build {repository.name if path == '.' else path}", 300),
            digest=found.digest,
            path=path,
            needs_approval=not actor.can_review,
            may_use_own_key=actor.can_review,
            force=force,
            agent_name=chosen_name(agent, local.agent_command),
            documents=storable_json(found.documents),
            limits=found.limits,
            **asdict(local),
        )
        for report in found.reports:
            store_report(build, report)
        present_or_start(build, actor)
    build.refresh_from_db()
    return build


def request_implementation(
    actor: User, plan: Artifact, local: LocalOptions | None = None, agent: str = ""
) -> Build:
    """Have an agent write the file of an approved ImplementationPlan."""
    local = local or LocalOptions()
    with recording_refusals("build.request", actor, subject=plan), transaction.atomic():
        actor.require_reviewer("start an implementation")
        gate.require_approved(plan)
        target = implementation_plan(plan).target
        build = Build.objects.create(
            repository=plan.repo,
            author=actor,
            type="Build",
            title=storable(f"Implement {target}", 300),
            path=storable(target),
            digest=plan.digest,
            implements=plan,
            may_use_own_key=True,
            agent_name=chosen_name(agent, local.agent_command),
            **asdict(local),
        )
        start(build, actor)
    build.refresh_from_db()
    return build


def implementation_plan(artifact: Artifact) -> ImplementationPlan:
    """The artifact's payload, which has to be an ImplementationPlan."""
    envelope = artifact.revision.envelope
    if envelope is None or not isinstance(envelope.payload, ImplementationPlan):
        raise Refusal("ARTIFACT_TYPE", f"“{artifact}” is a {artifact.type}, not an ImplementationPlan.")
    return envelope.payload


def present_or_start(build: Build, actor: User) -> None:
    """Start a new build, or put it in the inbox if it needs approval."""
    if build.needs_approval:
        paying.require_key(build)
        gate.present(build, actor)
    else:
        start(build, actor)


def start_approved(build: Build, actor: User | None) -> None:
    """Start a build in the transaction that approves it."""
    gate.require_approved(build, build.digest)
    start(build, actor)


def cancel_build(actor: User, build: Build) -> None:
    """Stop a queued or running build. What it has finished is kept for `resume_build`."""
    if build.run is None or not build.is_active:
        raise Refusal("NOT_RUNNING", f"“{build}” is not running.")
    cancel_run(actor, build.run)
    build.refresh_from_db()


def resume_build(actor: User, build: Build) -> None:
    """Go on with a build that failed or was stopped, from where each recipe got to."""
    with recording_refusals("build.resume", actor, subject=build):
        actor.require_reviewer("resume a build")
        if build.agent_command or build.allow_unsandboxed:
            actor.require_admin("resume a build that names its own agent or runs with no sandbox")
        if _has_changed(build):
            raise Refusal("STALE", CHANGED)
        with transaction.atomic():
            build.lock()
            build.refresh_from_db()
            require_not_over(build)
            if not build.can_resume:
                raise Refusal(
                    "NOT_RESUMABLE",
                    f"Only a build that started and failed can be resumed; this is {build.state}.",
                )
            paying.require_may_spend(actor, build, "resume it")
            start(build, actor)
    build.refresh_from_db()


def require_not_over(build: Build) -> None:
    """Refuse to go on with a task whose proposal has been applied, rejected or withdrawn."""
    if build.result and build.is_over:
        raise Refusal("TASK_OVER", f"Its proposal is {build.result.status}. Start a new task.")


def await_build(build: Build, timeout: float) -> Build:
    """The build once it is neither queued nor running, or after `timeout` seconds.

    A wait with no time limit also ends when the build waits for a budget, which can take weeks.
    """

    def has_settled() -> bool:
        build.refresh_from_db()
        return not build.is_active or (timeout == math.inf and is_held(build.run))

    if timeout and build.is_active:
        wakeups.wait_until(build.pk, has_settled, timeout)
        build.refresh_from_db()
    refresh_staleness(build)
    return build


def refresh_staleness(build: Build) -> None:
    """A waiting build goes stale once its recipes are not the ones that it was asked for."""
    if build.status in REVIEWABLE and _has_changed(build):
        with transaction.atomic():
            build.lock()
            if build.status in REVIEWABLE:
                build.move_to(Status.STALE)
                record("build.stale", None, f"The recipes of “{build}” have changed", subject=build)


def store_report(build: Build, report: RecipeReport) -> None:
    """Keep a recipe's latest report."""
    values = {"status": report.status, "report": mask_json(storable_json(report.model_dump()))}
    if not build.recipes.filter(name=report.name).update(**values):
        build.recipes.create(name=report.name, **values)
    wakeups.announce(wakeups.CHANGES)


def start(build: Build, actor: User | None) -> None:
    """Queue a run of the build. It belongs to the build's author, who may therefore cancel it."""
    paying.choose_key(build, actor)
    build.run = enqueue_within_budget(build.author, "build", build.title, proposal=build, person=build.author)
    build.save(update_fields=["run", "uses_own_key"])
    build.move_to(Status.APPLIED, by=actor)
    facts: dict[str, Any] = {"digest": build.digest, "run": build.run.pk, "own_key": build.uses_own_key}
    what = "Queued until its budget allows" if is_held(build.run) else "Started"
    record("build.started", actor, f"{what}: {build}", subject=build, **facts)


def _has_changed(build: Build) -> bool:
    """With no machine that has the repository it cannot be told; the worker looks again before it starts."""
    from ricefactor.builds.reading import current_digest

    try:
        return (
            not (build.implements_id or build.task or awaits_clone(build.repo))
            and current_digest(build.repo, build.path, build.overrides) != build.digest
        )
    except (Refusal, ExecutorError):
        return False


def _tidy_path(repository: Repository, path: str, *, anywhere: bool) -> str:
    """Relative to the repository if it is inside. Only the command line may name a folder elsewhere."""
    if (
        not path.isprintable()
        or len(path) > 1000
        or any(len(part.encode()) > 255 for part in path.split("/"))
    ):
        raise Invalid("INVALID_REQUEST", "path: give the folder of a recipe, or a folder of recipes.")
    full = Path(os.path.normpath(repository.root / path))
    if full.is_relative_to(repository.root):
        return full.relative_to(repository.root).as_posix()
    if not anywhere:
        raise Invalid("PATH_ESCAPES_REPO", f"{path} is outside the repository.")
    return str(full)
