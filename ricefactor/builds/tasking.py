"""Tasks: asking for one, talking to its agent, and waking that when its proposal comes back."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import asdict

from django.db import transaction

from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals import comments, gate
from ricefactor.approvals.models import FINAL, Decision, Status
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import recording_refusals
from ricefactor.builds import agents
from ricefactor.builds.actions import LocalOptions, start
from ricefactor.builds.models import Build
from ricefactor.builds.reading import task_settings
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository

#: A proposal that keeps going stale stops waking its agent after this many runs. A person still can.
_MOST_RUNS = 20
_LISTEN_SECONDS = 0.5


def request_task(
    actor: User, repository: Repository, text: str, agent: str = "", local: LocalOptions | None = None
) -> Build:
    """Have an agent do what `text` asks. A person's task starts at once; an agent's waits for approval."""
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
            limits=limits,
            **asdict(local),
        )
        gate.present(build, actor) if build.needs_approval else start(build, actor)
    build.refresh_from_db()
    return build


def tell(actor: User, build: Build, text: str) -> None:
    """Answer or steer a task's agent.

    One that is at work is interrupted, and one that has stopped goes on.
    """
    with recording_refusals("build.tell", actor, subject=build), transaction.atomic():
        actor.require_reviewer("steer a task")
        build.lock()
        build.refresh_from_db()
        if not build.task or build.status != Status.APPLIED:
            raise Refusal("NOT_A_RUNNING_TASK", "Only a task that has started has an agent to talk to.")
        if build.result and build.result.status in FINAL:
            raise Refusal("TASK_OVER", f"Its proposal is {build.result.status}. Start a new task.")
        comments.comment(actor, build, text)
        if not build.is_active:
            start(build, actor)
    build.refresh_from_db()


def wake(artifact: Artifact) -> None:
    """A task's proposal has come back, so its agent goes on. One that is at work hears of it by itself."""
    for build in artifact.builds.exclude(task="").select_for_update(no_key=True, of=["self"]):
        held = build.was_stopped or build.has_a_question or build.runs.count() >= _MOST_RUNS
        if not build.is_active and not (held and artifact.status == Status.STALE):
            start(build, None)


def review_of(artifact: Artifact) -> str:
    """Why a proposal is back with its agent, and every comment of a person that is not resolved."""
    return "\n".join(f"- {text}" for text in _review(artifact))


def _review(artifact: Artifact) -> Iterator[str]:
    if artifact.status == Status.STALE:
        yield f"It no longer fits its branch. {artifact.stale_reason[:4000]}"
    if artifact.status == Status.INVALID:
        yield f"It was refused: {artifact.revision.error_message[:4000]}"
    for decision in artifact.decisions.filter(voided_at=None, verdict=Decision.Verdict.REQUEST_CHANGES):
        yield f"{decision.decider} requests changes. {decision.reason}"
    threads = artifact.comments.filter(resolved_by=None, reply_to__resolved_by=None).exclude(
        author__role="agent"
    )
    for comment in threads.select_related("author"):
        age = "" if comment.digest == artifact.digest else " (on an earlier revision)"
        yield f"{comment.author}{f' on {comment.place}' if comment.path else ''}{age}: {comment.body}"


class Listener:
    """Called often by a running task, it gives what people have said since its last call."""

    def __init__(self, build: Build) -> None:
        self._build, self._heard, self._asked_at = build, set[tuple[str, int]](), 0.0

    def __call__(self) -> list[str]:
        if time.monotonic() - self._asked_at < _LISTEN_SECONDS:
            return []
        return self.now()

    def now(self) -> list[str]:
        """The same, however recently it was asked."""
        build, self._asked_at = self._build, time.monotonic()
        said = {("comment", each.pk): each.body for each in build.comments.exclude(author__role="agent")}
        objections = Decision.objects.filter(
            proposal=build.result_id, verdict=Decision.Verdict.REQUEST_CHANGES
        )
        for each in objections.filter(voided_at=None) if build.result_id else ():
            said["objection", each.pk] = f"{each.decider} requests changes. {each.reason}"
        release_connection()
        news = [text for key, text in said.items() if key not in self._heard]
        self._heard.update(said)
        return news
