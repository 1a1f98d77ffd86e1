"""Runs a build on a worker, and hands its result to the inbox."""

import functools
from dataclasses import asdict
from pathlib import Path

from django.conf import settings
from django.db import transaction

from executor.agents import choose_agent
from executor.code import Change
from recipes import (
    CANCELLED,
    Event,
    Log,
    Outcome,
    RecipeReport,
    Request,
    build as build_recipes,
    implement,
    load_config,
    summary,
)
from ricefactor.approvals import gate
from ricefactor.approvals.models import Status
from ricefactor.artifacts.actions import Submission, submit
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.actions import implementation_plan, store_report
from ricefactor.builds.memory import SharedState
from ricefactor.builds.models import CHANGED, Build
from ricefactor.builds.reading import TURNED_DOWN, as_refusals, files_of, objections, read_project, verdicts
from ricefactor.lib import environment
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

UNSANDBOXED_VARIABLE = "RICEFACTOR_ALLOW_UNSANDBOXED"


def run_build(run: Run, log: RunLog) -> None:
    """Safe to repeat: the engine goes on from its own state, and the same diff is never proposed twice."""
    build = Build.of(run)
    with files_of(build.repo) as (root, commit), as_refusals(root):
        request = Request(
            id=str(build.pk),
            repo=root,
            home=Path(settings.RICEFACTOR_HOME),
            find_agent=functools.partial(choose_agent, build.agent_command),
            on_event=functools.partial(_store, build, log),
            cancelled=log.cancelled.is_set,
            verdicts=verdicts(build.repo),
            force=build.force,
            allow_unsandboxed=build.allow_unsandboxed or unsandboxed_allowed(),
            state=SharedState(build.repo),
        )
        outcome = _implement(build, build.implements, request) if build.implements else _build(build, request)
    Build.objects.filter(pk=build.pk).update(agent=outcome.agent or build.agent)
    artifact = _deliver(build, outcome, outcome.change, commit) if outcome.change else None
    if artifact and artifact.status == Status.INVALID:
        raise Refusal(
            artifact.revision.error_code, f"The result was refused: {artifact.revision.error_message}"
        )
    if artifact:
        run.result = {"artifact": str(artifact.pk)}
        log(f"Ready for review: {artifact} ({artifact.pk})")
    elif outcome.succeeded:
        log("The repository is up to date; there is nothing to review.")
    if not outcome.succeeded:
        failed = summary([recipe.name for recipe in outcome.recipes if recipe.status == "failed"])
        code = "CANCELLED" if outcome.stop_reason == CANCELLED else "BUILD_FAILED"
        raise Refusal(code, outcome.stop_reason or f"Did not build: {failed}.")


def unsandboxed_allowed() -> bool:
    """Whether whoever started this process has consented to builds with no sandbox."""
    return environment.text(UNSANDBOXED_VARIABLE).lower() in ("1", "true", "yes", "on")


def _build(build: Build, request: Request) -> Outcome:
    project = read_project(request.repo, build.path, build.overrides)
    if project.digest != build.digest:
        raise Refusal("STALE", CHANGED)
    release_connection()
    return build_recipes(project, request)


def _implement(build: Build, plan: Artifact, request: Request) -> Outcome:
    gate.require_approved(plan, build.digest)
    earlier = Artifact.objects.filter(builds__implements=plan, status__in=TURNED_DOWN).order_by("created_at")
    reasons = [objections(artifact) for artifact in earlier.distinct()]
    return implement(implementation_plan(plan), request, load_config(request.repo, build.overrides), reasons)


def _store(build: Build, log: RunLog, event: Event) -> None:
    if isinstance(event, Log):
        log(event.text, event.level)
        return
    if isinstance(event, RecipeReport):
        store_report(build, event)
    else:
        build.rounds.create(**asdict(event))
    release_connection()


@transaction.atomic
def _deliver(build: Build, outcome: Outcome, change: Change, base: str) -> Artifact:
    """If an earlier build's diff is the same and still waits, that one stands for this build too."""
    waiting = Artifact.objects.filter(repository=build.repo, status__in=(Status.PENDING, Status.APPROVED))
    artifact = waiting.filter(digest=change.digest, builds__isnull=False).first()
    if artifact is None:
        whole = [each for each in outcome.recipes if not each.part_of]
        built = summary([each.name for each in whole if each.status == "built"], 3)
        title = f"Build {built}" if built and not build.implements else build.title
        title += "" if outcome.succeeded else " (other recipes did not build)"
        artifact = submit(build.author, build.repo, Submission(change=change, origin={"base": base}), title)
    Build.objects.filter(pk=build.pk).update(result=artifact, result_digest=change.digest)
    return artifact
