"""A task as one conversation: the request, what its agent said and ran, the checks, and people's answers."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import Q
from pydantic import BaseModel, Field

from executor.agents import Activity, shortened
from executor.text import storable
from ricefactor.approvals.models import Comment, Decision, Status
from ricefactor.builds.models import Build, TaskEntry
from ricefactor.messaging import wakeups
from ricefactor.runs.log import RunLog

#: Past this many entries, a task stores no more messages and tool calls. They are still in its log.
MAX_ENTRIES = 5_000
#: How many entries one page or one reply has.
PAGE = 150
_FULL = Activity(
    "notice", "The conversation is full. The agent's further commands are in the log.", key="full"
)
_DECIDED = {"approve": "approved it", "reject": "rejected it", "request_changes": "requested changes"}


class Entry(BaseModel):
    id: str
    kind: str = Field(
        description="From people: request, answer, review. From the agent: message, question, plan, command, "
        "tool, step, revision. Or else check or notice."
    )
    by: str | None = None
    text: str
    action: str = Field("", description="What a review did, such as `requested changes`.")
    status: str = Field("", description="running, passed, failed or stopped, for what can be.")
    output: str = ""
    exit_code: int | None = Field(None, description="Null unless the agent reported it.")
    url: str = ""
    created_at: datetime


class Conversation(BaseModel):
    items: list[Entry]
    earlier: int | None = Field(description="The `skip` that gives the entries before these, if any.")
    skipped: int


def store(build: Build, log: RunLog, activity: Activity) -> None:
    """Add an entry to the task that this log is for, or replace the one with the same key."""
    if build.entries.filter(key=activity.key).update(**_fields(log, activity)):
        wakeups.announce(wakeups.CHANGES)
        return
    if activity.kind in ("message", "command", "tool", "plan") and build.entries.count() >= MAX_ENTRIES:
        activity = _FULL
    build.entries.get_or_create(key=activity.key, defaults={"run": log.run, **_fields(log, activity)})
    wakeups.announce(wakeups.CHANGES)


def _fields(log: RunLog, activity: Activity) -> dict[str, object]:
    text, output = (storable(shortened(each, log.masker)) for each in (activity.text, activity.output))
    ending = {"status": activity.status, "output": output, "exit_code": activity.exit_code}
    return {"kind": activity.kind, "text": text, **ending}


def read(build: Build, skip: int = 0) -> Conversation:
    """Return a task's latest entries, before the newest `skip`. The request always comes first."""
    if not build.task:
        return Conversation(items=[], earlier=None, skipped=0)
    skip = min(max(skip, 0), 2 * MAX_ENTRIES)
    stored = build.entries.exclude(text="")
    newest = stored.defer("output").order_by("-pk")[: skip + PAGE + 1]
    entries = [*(_stored(build, each) for each in reversed(newest)), *_steps(build), *_from_people(build)]
    entries.sort(key=lambda each: each.created_at)
    end = max(len(entries) - skip, 0)
    shown = entries[max(end - PAGE, 0) : end]
    outputs = dict(stored.filter(key__in=[each.id for each in shown]).values_list("key", "output"))
    for each in shown:
        each.output = outputs.get(each.id, "")
    request = Entry(
        id="request", kind="request", by=str(build.author), text=build.task, created_at=build.created_at
    )
    return Conversation(items=[request, *shown], earlier=skip + PAGE if end > PAGE else None, skipped=skip)


def _stored(build: Build, row: TaskEntry) -> Entry:
    # A worker that was killed could not say that its command had ended.
    was_cut_off = row.status == "running" and not (build.is_active and row.run_id == build.run_id)
    return Entry(
        id=row.key,
        kind=row.kind,
        by=None if row.kind in ("check", "notice") else build.author_name,
        text=row.text,
        status="stopped" if was_cut_off else row.status,
        exit_code=row.exit_code,
        created_at=row.created_at,
    )


def _steps(build: Build) -> Iterator[Entry]:
    """Yield the steps that changed files, and the answers of a task that is older than its entries."""
    # The recipes' parts are slow to load, and every command loads this module.
    from recipes import TaskAnswer, read_answer

    first = build.entries.values_list("created_at", flat=True).first()
    older = build.rounds.filter(Q(created_at__lt=first) if first else Q())
    for call in older.only("build", "answer", "created_at"):
        answer = read_answer(call.answer, TaskAnswer)
        for kind, text in (("message", answer.reply or answer.summary), ("question", answer.question)):
            if text:
                by, at = build.author_name, call.created_at
                yield Entry(id=f"{kind}-{call.pk}", kind=kind, by=by, text=shortened(text), created_at=at)
    for call in build.rounds.exclude(diff="").only("build", "created_at"):
        yield Entry(
            id=f"step-{call.pk}",
            kind="step",
            by=build.author_name,
            text="See what it changed in this step",
            url=call.get_absolute_url(),
            created_at=call.created_at,
        )


def _from_people(build: Build) -> Iterator[Entry]:
    """Yield people's messages to the agent, and its proposal's revisions, decisions and line comments."""
    for message in build.comments.select_related("author") if build.status == Status.APPLIED else ():
        by, at = message.author.username, message.created_at
        yield Entry(id=f"answer-{message.pk}", kind="answer", by=by, text=message.body, created_at=at)
    if not (artifact := build.result):
        return
    url = artifact.get_absolute_url()
    revisions = artifact.revisions.exclude(written_by="").values_list("number", "written_by", "created_at")
    for number, by, at in revisions:
        text = "proposed its work" if number == 1 else f"proposed revision {number}"
        yield Entry(id=f"revision-{number}", kind="revision", by=by, text=text, url=url, created_at=at)
    for each in Decision.objects.filter(proposal=artifact).select_related("user"):
        yield Entry(
            id=f"review-{each.pk}",
            kind="review",
            by=each.decider,
            action=_DECIDED[each.verdict],
            text=each.reason,
            url=url,
            created_at=each.created_at,
        )
    reviewers = artifact.comments.filter(origin__in=(Comment.Origin.HERE, Comment.Origin.WRITER))
    for comment in reviewers.filter(is_deleted=False).exclude(path="").select_related("author"):
        yield Entry(
            id=f"comment-{comment.pk}",
            kind="review",
            by=comment.speaker,
            action=f"commented on {comment.place}",
            text=comment.body,
            url=url,
            created_at=comment.created_at,
        )
