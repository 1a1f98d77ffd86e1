"""Runs a build or a task on a worker."""

import functools
from dataclasses import asdict, replace
from pathlib import Path

from django.conf import settings

from executor.code import Change
from executor.code.git import Position
from executor.text import name_some
from recipes import (
    CANCELLED,
    BuildResult,
    Draft,
    Event,
    Log,
    RecipeReport,
    Request,
    Task,
    build_recipes,
    implement,
    load_config,
    run_task,
)
from ricefactor.approvals import gate
from ricefactor.approvals.models import FINAL, Status
from ricefactor.artifacts.models import Artifact
from ricefactor.builds import tasking
from ricefactor.builds.actions import implementation_plan, store_report
from ricefactor.builds.agents import finder_for
from ricefactor.builds.delivery import deliver
from ricefactor.builds.memory import SharedState, session_folder
from ricefactor.builds.models import CHANGED, NEEDS_ANSWER, Build
from ricefactor.builds.reading import (
    TURNED_DOWN,
    as_refusals,
    files_of,
    objections,
    read_project,
    settings_of,
    task_settings,
    verdicts,
)
from ricefactor.lib import environment
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.repos.remotes import fetch_if_possible
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

UNSANDBOXED_VARIABLE = "RICEFACTOR_ALLOW_UNSANDBOXED"


def run_build(run: Run, log: RunLog) -> None:
    """Run a build or a task. It is safe to repeat: finished work is kept, and is proposed only once."""
    build = Build.of(run)
    if build.task:
        listener = tasking.Listener(build)
        said = listener.now()
        while True:
            _do_task(Build.of(run), run, log, listener, said)
            if not (late := listener.now()):  # Someone may have written just as the agent finished.
                return
            said += late
    with files_of(build.repo) as (root, commit), as_refusals(root):
        request = _request(build, log, root, Position(build.repo.branch, commit))
        request = replace(request, verdicts=verdicts(build.repo), state=SharedState(build.repo))
        result = _implement(build, build.implements, request) if build.implements else _build(build, request)
    _conclude(build, run, log, result, commit)


def unsandboxed_allowed() -> bool:
    """Whether whoever started this process has consented to builds with no sandbox."""
    return environment.text(UNSANDBOXED_VARIABLE).lower() in ("1", "true", "yes", "on")


def _request(build: Build, log: RunLog, root: Path, at: Position) -> Request:
    unsandboxed = build.allow_unsandboxed or unsandboxed_allowed()
    return Request(
        id=str(build.pk),
        repo=root,
        home=Path(settings.RICEFACTOR_HOME),
        find_agent=finder_for(build),
        on_event=functools.partial(_store, build, log),
        cancelled=log.cancelled.is_set,
        force=build.force,
        allow_unsandboxed=unsandboxed,
        repo_settings=settings_of(build.repo, at, unsandboxed),
    )


def _do_task(build: Build, run: Run, log: RunLog, listener: tasking.Listener, said: list[str]) -> None:
    """Run a task's agent, starting from its unfinished work or else from its proposal as that is now."""
    proposal = build.result
    if proposal and proposal.status in FINAL:
        log(f"Its proposal is {proposal.status}, so nothing is left to do.")
        return
    fetch_if_possible(build.repo)
    at = build.repo.codebase().position(proposal.branch if proposal else "")
    work = proposal.revision.change if proposal else None
    edited_since = proposal and proposal.revision.amendment and proposal.digest != build.result_digest
    if build.work and not edited_since:
        work = Change.from_bytes(bytes(build.work))
    review = tasking.review_of(proposal) if proposal else ""
    task = Task(
        build.task,
        session_folder(build),
        work,
        tuple(each for each in said if each not in review),
        review,
        tuple(note for report in build.reports for note in report.notes),
    )
    with as_refusals(build.repo.root):
        request = replace(
            _request(build, log, build.repo.root, at), messages=listener, spent_usd=build.cost_usd
        )
        release_connection()
        result = run_task(task, request, task_settings(build.overrides))
    _conclude(build, run, log, result, at.commit)


def _build(build: Build, request: Request) -> BuildResult:
    project = read_project(request.repo, build.path, build.overrides)
    if project.digest != build.digest:
        raise Refusal("STALE", CHANGED)
    release_connection()
    return build_recipes(project, request)


def _implement(build: Build, plan: Artifact, request: Request) -> BuildResult:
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
    elif isinstance(event, Draft):
        Build.objects.filter(pk=build.pk).update(work=event.change.to_bytes())
    else:
        build.rounds.create(**asdict(event))
    release_connection()


def _conclude(build: Build, run: Run, log: RunLog, result: BuildResult, base: str) -> None:
    Build.objects.filter(pk=build.pk).update(agent=result.agent or build.agent)
    artifact = deliver(build, result, result.change, base) if result.change else None
    if artifact and artifact.status == Status.INVALID:
        raise Refusal(
            artifact.revision.error_code, f"The result was refused: {artifact.revision.error_message}"
        )
    if artifact:
        run.result = {"artifact": str(artifact.pk)}
        log(f"Ready for review: {artifact} ({artifact.pk})")
    elif result.succeeded:
        log("The repository is up to date; there is nothing to review.")
    if result.answer and result.answer.question:
        raise Refusal(NEEDS_ANSWER, f"The agent asks: {result.answer.question}")
    if not result.succeeded:
        failed = [recipe for recipe in result.recipes if recipe.status == "failed"]
        cause = (
            (failed[0].error or "")
            if build.task
            else f"Did not build: {name_some([each.name for each in failed])}."
        )
        code = "CANCELLED" if result.stop_reason == CANCELLED else "BUILD_FAILED"
        raise Refusal(code, result.stop_reason or cause)
