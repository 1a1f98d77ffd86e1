"""Runs a build or a task on a worker."""

import functools
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from django.conf import settings

from executor.agents import Activity
from executor.code import Change, check_change
from executor.code.git import Position
from executor.text import name_some
from recipes import (
    CANCELLED,
    BuildResult,
    Draft,
    Event,
    Log,
    RecipeReport,
    Refused,
    Request,
    Task,
    build_recipes,
    implement,
    load_config,
    run_task,
)
from ricefactor.approvals import gate
from ricefactor.approvals.models import FINAL, Policy, Status
from ricefactor.approvals.rulebook import rules
from ricefactor.artifacts.models import Artifact
from ricefactor.builds import conversation, hosts, tasking
from ricefactor.builds.actions import implementation_plan, require_not_over, store_report
from ricefactor.builds.delivery import deliver, sent_back_before
from ricefactor.builds.memory import SharedState, session_folder
from ricefactor.builds.models import ASKS, CHANGED, NEEDS_ANSWER, Build
from ricefactor.builds.paying import finder_for, who_pays
from ricefactor.builds.reading import (
    TURNED_DOWN,
    answer_in,
    as_refusals,
    files_of,
    read_project,
    review_of,
    settings_of,
    task_settings,
    verdicts,
)
from ricefactor.lib import environment
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch_if_possible
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

UNSANDBOXED_VARIABLE = "RICEFACTOR_ALLOW_UNSANDBOXED"
#: In one run of a task, the challenger's findings go back to the agent at most this often.
_CHALLENGE_ROUNDS = 2


def run_build(run: Run, log: RunLog) -> None:
    """Run a build or a task. It is safe to repeat: finished work is kept, and is proposed only once."""
    listener = tasking.Listener(build := Build.of(run))
    if payer := who_pays(build):
        log(payer)
    said = listener.now()
    while True:
        build = Build.of(run)
        late = (
            _do_task(build, run, log, listener, said) if build.task else _do_build(build, run, log, listener)
        )
        if not late:
            return
        said += late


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
        granted_hosts=functools.partial(hosts.granted_hosts, build),
        force=build.force,
        allow_unsandboxed=unsandboxed,
        repo_settings=settings_of(build.repo, at, unsandboxed),
        require_proposable=functools.partial(_require_proposable, build, at),
    )


def _require_proposable(build: Build, at: Position, change: Change) -> None:
    """Apply the rules for every proposal, under the policy and the test lock as they are now."""
    codebase = Policy.of(Repository.objects.get(pk=build.repo.pk)).codebase()
    release_connection()
    with codebase.read(at.commit) as files:
        check_change(files, change)


def _earlier_work(build: Build) -> Change | None:
    """Return the build's unfinished work, or else its open proposal as that is now."""
    proposal = build.result if build.result and build.result.status not in FINAL else None
    edited_since = proposal and proposal.revision.amendment and proposal.digest != build.result_digest
    if build.work and not edited_since:
        return Change.from_bytes(bytes(build.work))
    return proposal.revision.change if proposal else None


def _do_build(build: Build, run: Run, log: RunLog, listener: tasking.Listener) -> list[str]:
    """Build recipes or one file. Return the requests for changes that came meanwhile."""
    sent_back = sent_back_before(build)
    with files_of(build.repo) as (root, commit), as_refusals(root):
        request = _request(build, log, root, Position(build.repo.branch, commit))
        request = replace(request, verdicts=verdicts(build.repo), state=SharedState(build.repo))
        result = _implement(build, build.implements, request) if build.implements else _build(build, request)
    if result.succeeded and (late := listener.now()):  # A revision now would end them unanswered.
        return late
    _conclude(build, run, log, result, commit, sent_back)
    return listener.now()


def _do_task(build: Build, run: Run, log: RunLog, listener: tasking.Listener, said: list[str]) -> list[str]:
    """Run a task's agent. Return what people said just as it finished."""
    proposal = build.result
    if proposal and proposal.status == Status.APPLIED and run.attempts > 1 and not build.work:
        return []  # The attempt that was interrupted had already delivered.
    require_not_over(build)
    fetch_if_possible(build.repo)
    at = build.repo.codebase().position(proposal.branch if proposal else "")
    review = "\n".join(f"- {text}" for text in review_of(proposal)) if proposal else ""
    task = Task(
        _task_text(build, log),
        session_folder(build),
        _earlier_work(build),
        tuple(each for each in said if each not in review),
        review,
        tuple(note for report in build.reports for note in report.notes),
    )
    with as_refusals(build.repo.root):
        result = _work_until_unchallenged(build, task, at, log, listener)
    if run.attempts > 1 and result.answer:
        answer = answer_in(build, run).model_copy(update={"question": result.answer.question})
        result = replace(result, answer=answer)
    _conclude(build, run, log, result, at.commit)
    return listener.now()


def _work_until_unchallenged(
    build: Build, task: Task, at: Position, log: RunLog, listener: tasking.Listener
) -> BuildResult:
    """Run the agent, and send it the challenger's findings, until there are none or the rounds are used up.

    If it cannot mend a finding, the work that passed the checks is proposed, with the finding open.
    """
    heard: list[str] = []

    def listen() -> list[str]:
        heard.extend(news := listener())
        return news

    def work(task: Task) -> BuildResult:
        request = replace(
            _request(build, log, build.repo.root, at), messages=listen, spent_usd=build.cost_usd
        )
        release_connection()
        return run_task(task, request, task_settings(build.overrides))

    result = work(task)
    for rounds_left in range(_CHALLENGE_ROUNDS, -1, -1):
        if not (result.succeeded and result.change):
            break
        if not (found := rules().challenge_work(build, result.change, at, log, not rounds_left)):
            break
        log(sent := "Sending the challenger's findings back to the agent.")
        conversation.store(build, log, Activity("check", sent, "failed", found))
        said, notes, told = (*task.said, *heard), tuple(result.recipes[0].notes), len(heard)
        review = f"{task.review}\n\n{found}".lstrip()
        again = work(replace(task, work=result.change, said=said, review=review, notes=notes))
        if again.answer and result.answer:
            again = replace(again, answer=again.answer.after(result.answer))
        needs_a_person = (
            log.cancelled.is_set() or len(heard) > told or (again.answer and again.answer.question)
        )
        if not (again.succeeded or needs_a_person):
            log("The agent could not mend the findings, so its earlier work is proposed.", "WARN")
            store_report(build, result.recipes[0])
            break
        is_unchanged, result = again.change == result.change, again
        if is_unchanged:
            break
    return result


def _task_text(build: Build, log: RunLog) -> str:
    """Return the task with the issues that it names. They are read once, before the agent's first step."""
    if not (build.issue_text or build.rounds.exists()):
        build.issue_text = rules().read_issues(build, lambda warning: log(warning, "WARN"))
        Build.objects.filter(pk=build.pk, issue_text="").update(issue_text=build.issue_text)
    return f"{build.task}\n\n{build.issue_text}".rstrip()


def _build(build: Build, request: Request) -> BuildResult:
    project = read_project(request.repo, build.path, build.overrides)
    if project.digest != build.digest:
        raise Refusal("STALE", CHANGED)
    release_connection()
    return build_recipes(project, request)


def _implement(build: Build, plan: Artifact, request: Request) -> BuildResult:
    gate.require_approved(plan, build.digest)
    earlier = Artifact.objects.filter(builds__implements=plan, status__in=TURNED_DOWN).order_by("created_at")
    reasons = ["\n".join(review_of(artifact)) for artifact in earlier.distinct()]
    config = load_config(request.repo, build.overrides)
    return implement(implementation_plan(plan), request, config, reasons, _earlier_work(build))


def _store(build: Build, log: RunLog, event: Event) -> None:
    if isinstance(event, Log):
        log(event.text, event.level)
        return
    if isinstance(event, RecipeReport):
        store_report(build, event)
    elif isinstance(event, Activity):
        conversation.store(build, log, event)
    elif isinstance(event, Refused):
        hosts.record_refusal(build, event.host)
    elif isinstance(event, Draft):
        Build.objects.filter(pk=build.pk).update(work=event.change.to_bytes())
    else:
        build.rounds.create(**asdict(event))
        build.name_model(event.model_name)
    release_connection()


def _conclude(
    build: Build, run: Run, log: RunLog, result: BuildResult, base: str, sent_back: Sequence[Artifact] = ()
) -> None:
    Build.objects.filter(pk=build.pk).update(agent=result.agent or build.agent)
    artifact = deliver(build, result, result.change, base, sent_back) if result.change else None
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
        raise Refusal(NEEDS_ANSWER, ASKS + result.answer.question)
    if not result.succeeded:
        failed = [recipe for recipe in result.recipes if recipe.status == "failed"]
        cause = (
            (failed[0].error or "")
            if build.task
            else f"Did not build: {name_some([each.name for each in failed])}."
        )
        code = "CANCELLED" if result.stop_reason == CANCELLED else "BUILD_FAILED"
        ended = Artifact.objects.filter(builds=build, status__in=(Status.REJECTED, Status.WITHDRAWN)).first()
        why = f" Its proposal was {ended.status}." if ended and code == "CANCELLED" else ""
        raise Refusal(code, (result.stop_reason or cause) + why)
