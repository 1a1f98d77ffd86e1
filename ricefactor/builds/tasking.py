"""Asking for a task, talking to its agent, and waking or stopping a build when its proposal is decided."""

import hashlib
import time
from dataclasses import asdict

from django.db import transaction

from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals import comments
from ricefactor.approvals.models import FINAL, Decision, News, Status
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import recording_refusals
from ricefactor.builds import agents
from ricefactor.builds.actions import LocalOptions, present_or_start, require_not_over, start
from ricefactor.builds.models import Build
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository
from ricefactor.runs.actions import stop_run

#: Conflicts and failed CI runs stop waking a task after this many runs. A person still can.
_MOST_RUNS = 20
_LISTEN_SECONDS = 0.5


def request_task(
    actor: User,
    repository: Repository,
    text: str,
    agent: str = "",
    local: LocalOptions | None = None,
    *,
    team_key_only: bool = False,
) -> Build:
    """Have an agent do what `text` asks. A person's task starts at once; an agent's waits for approval."""
    # The recipe parser is slow to load, and every command loads this module.
    from ricefactor.builds.reading import task_settings

    local = local or LocalOptions()
    with recording_refusals("build.request", actor, repository=repository):
        repository.require_reachable()
        text = comments.remark(text.replace("\r\n", "\n"), "task")
        name = agents.require_agent(agent, local.agent_command)
        limits = task_settings(local.overrides).model_dump(mode="json")
    with transaction.atomic():
        build = Build.objects.create(
            repository=repository,
            author=actor,
            type="Task",
            title=storable(" ".join(text.partition("\n")[0].split()), 120),
            digest=hashlib.sha256(repr((text, name)).encode()).hexdigest(),
            task=text,
            agent_name=name,
            needs_approval=not actor.can_review,
            may_use_own_key=actor.can_review and not team_key_only,
            limits=limits,
            **asdict(local),
        )
        present_or_start(build, actor)
    build.refresh_from_db()
    return build


def tell(actor: User, build: Build, text: str, *, is_notice: bool = False) -> None:
    """Answer or steer a task's agent.

    One that is at work is interrupted, and one that has stopped goes on. A notice is our own text, which
    gives no new work, and so may come from anyone even if the author's own key pays.
    """
    with recording_refusals("build.tell", actor, subject=build), transaction.atomic():
        actor.require_reviewer("steer a task")
        build.lock()
        build.refresh_from_db()
        if not build.task or build.status != Status.APPLIED:
            raise Refusal("NOT_A_RUNNING_TASK", "Only a task that has started has an agent to talk to.")
        require_not_over(build)
        comments.comment(actor, build, text, is_notice=is_notice)
        if not build.is_active:
            start(build, actor)
    build.refresh_from_db()


def wake(artifact: Artifact) -> None:
    """Have the latest build behind a proposal that has come back revise it.

    A build that is at work hears of it by itself. Only a task also answers a conflict with the branch.
    """
    builds = list(artifact.builds.order_by("created_at").select_for_update(no_key=True, of=["self"]))
    if not builds or any(each.is_active for each in builds):
        return
    build = builds[-1]
    if artifact.status == Status.STALE:
        goes_on = bool(build.task) and not _is_held(build)
    else:  # Only an admin starts an agent that may have no sandbox. A task always has one.
        goes_on = bool(build.task) or not build.allow_unsandboxed
    if goes_on:
        start(build, None)


def wake_for_news(artifact: Artifact) -> None:
    """Start the task behind a locked proposal again, if there is news that no run has heard.

    A task that a person stopped, or that waits for an answer, goes on only for a person's comment.
    """
    unheard = artifact.news.unanswered().filter(heard_in=None)
    if artifact.status in FINAL or not unheard.exists():
        return
    tasks = artifact.builds.exclude(task="").order_by("created_at")
    builds = list(tasks.select_for_update(no_key=True, of=["self"]))
    if not builds or any(each.is_active for each in builds):
        return
    if unheard.exclude(comment=None).exists() or not _is_held(builds[-1]):
        start(builds[-1], None)


def _is_held(build: Build) -> bool:
    return build.was_stopped or build.has_a_question or build.runs.count() >= _MOST_RUNS


def stop_agents(artifact: Artifact, actor: User | None) -> None:
    """Stop the builds that are working on a proposal that was rejected or withdrawn."""
    for build in artifact.builds.select_related("run"):
        if build.run and build.is_active:
            stop_run(actor, build.run, f"its proposal was {artifact.status}")


class Listener:
    """Returns what people and the forge have told a build since the last call. A task calls it often."""

    def __init__(self, build: Build) -> None:
        self._build, self._heard, self._asked_at = build, set[tuple[str, int]](), 0.0

    def __call__(self) -> list[str]:
        if time.monotonic() - self._asked_at < _LISTEN_SECONDS:
            return []
        return self.now()

    def now(self) -> list[str]:
        """Return the news, however recent the last call was."""
        from ricefactor.builds.reading import in_words, news_in_words

        build, self._asked_at = self._build, time.monotonic()
        comments = build.comments.exclude(author__role="agent") if build.task else ()
        said = {("comment", each.pk): each.body for each in comments}
        objections = Decision.objects.filter(
            proposal__artifact__builds=build, verdict=Decision.Verdict.REQUEST_CHANGES, voided_at=None
        )
        said |= {("objection", each.pk): in_words(each) for each in objections}
        if build.task:
            told = list(News.objects.unanswered().filter(proposal__artifact__builds=build))
            said |= {("news", each.pk): news_in_words(each) for each in told}
            if fresh := [each.pk for each in told if each.heard_in_id != build.run_id]:
                News.objects.filter(pk__in=fresh).update(heard_in=build.run_id)
        release_connection()
        news = [text for key, text in said.items() if key not in self._heard]
        self._heard.update(said)
        return news
