"""Starting a task when an issue is labelled, and keeping the issue told how it stands."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from executor.forges import ISSUE_LABEL, Forge, ForgeError, ForgeNotFound, Issue, Labelling
from executor.secret_scan import mask
from executor.text import storable
from ricefactor.approvals.models import Policy
from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry
from ricefactor.builds.models import Agent, Build
from ricefactor.builds.tasking import request_task, tell
from ricefactor.forges import questions
from ricefactor.forges.accounts import account_for, may_steer
from ricefactor.forges.issue_comment import issue_comment
from ricefactor.forges.issue_text import text_at
from ricefactor.forges.models import IssueTask
from ricefactor.forges.models.issues import MAX_AT_ONCE
from ricefactor.forges.posting import forget_if_deleted, post_once
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository
from ricefactor.runs.actions import stop_run
from ricefactor.runs.models import Run

Ending = IssueTask.Ending

#: Forges count whole seconds, so a second change may hide behind one that we saw this recently.
_SETTLING = timedelta(seconds=3)
#: GitLab leaves an issue's `updated_at` as it is for a comment that comes within a minute of that time.
_UNANNOUNCED = timedelta(seconds=75)
#: An issue's events are read this often even if it seems unchanged.
_REREAD = timedelta(minutes=5)


def follow_issues(repository: Repository, policy: Policy, forge: Forge) -> None:
    """Compare the labelled issues with our rows, and act on what differs. One step of a poll.

    An issue's error is raised only once the others have had their turn.
    """
    watched = list(repository.issue_tasks.filter(is_settled=False).values_list("number", flat=True))
    if not (policy.issue_agent or watched):
        return
    labelled = {issue.number: issue for issue in forge.labelled_issues(ISSUE_LABEL)}
    errors: list[Exception] = []
    for number in dict.fromkeys([*watched, *labelled]):  # Those that have waited longest go first.
        try:
            _follow(forge, policy, number, labelled.get(number))
        except (ForgeError, Refusal) as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _follow(forge: Forge, policy: Policy, number: int, listed: Issue | None) -> None:
    tasks = policy.repository.issue_tasks.filter(number=number).select_related("repository")
    latest = tasks.last()
    is_due = latest is None or listed is None or _may_have_changed(latest, listed)
    if listed is None or listed.is_confidential:
        for task in tasks.filter(ending=""):
            _end(task, Ending.CONFIDENTIAL if listed else _why_unlisted(forge, number))
    if listed and is_due and policy.issue_agent:
        _look_for_labelling(forge, policy, number)
    for task in tasks.filter(is_settled=False):
        if task.is_waiting:
            _start_in_turn(policy, task)
        _converse(forge, task, is_due)
    if listed and is_due and (latest := tasks.last()):
        if latest.updated_at != listed.updated_at:
            latest.updated_at, latest.noticed_at = listed.updated_at, timezone.now()
        latest.read_at = timezone.now()
        latest.save(update_fields=["updated_at", "noticed_at", "read_at"])


def _may_have_changed(task: IssueTask, issue: Issue) -> bool:
    if task.updated_at != issue.updated_at or not (task.read_at and task.noticed_at):
        return True
    return task.read_at - task.noticed_at < _SETTLING or timezone.now() - task.read_at > _REREAD


def _has_label(issue: Issue) -> bool:
    return ISSUE_LABEL in (label.casefold() for label in issue.labels)


def _why_unlisted(forge: Forge, number: int) -> str:
    """Return the ending of an issue that the list lacks, or "" if only the list is behind."""
    try:
        issue = forge.issue(number)
    except ForgeNotFound:
        return Ending.GONE
    return Ending.CLOSED if not issue.is_open else "" if _has_label(issue) else Ending.UNLABELLED


def _look_for_labelling(forge: Forge, policy: Policy, number: int) -> None:
    """Store a labelling that is new to us, with the issue's text, or with the reason to refuse it."""
    repository, labelling = policy.repository, forge.last_labelling(number, ISSUE_LABEL)
    tasks = repository.issue_tasks.filter(number=number)
    if labelling is None or tasks.filter(labelling=labelling.id).exists():
        return
    issue = forge.issue(number)  # Read after the event, so that its text is not from before it.
    if not (issue.is_open and _has_label(issue)):
        return
    task = IssueTask(
        repository=repository,
        number=number,
        url=storable(issue.url, 2000),
        title=storable(" ".join(mask(issue.title).split()), 300),
        labelling=labelling.id,
        labeller=account_for(forge, labelling.actor),
    )
    try:
        _require_writer(forge, repository, labelling)
        found = text_at(forge, repository, issue, labelling.at, labelling.id)
        task.text, task.left_out = found.text, found.left_out
    except Refusal as refusal:
        task.ending, task.refusal = Ending.REFUSED, str(refusal)
    with transaction.atomic():
        for earlier in tasks.filter(is_settled=False).exclude(ending=Ending.REFUSED):
            _end(earlier, Ending.RELABELLED)
        task.save()
        if task.refusal:
            _audit_refusal(task)


def _require_writer(forge: Forge, repository: Repository, labelling: Labelling) -> None:
    """An issue template's label counts as added by whoever opened the issue."""
    if not may_steer(forge, repository, labelling.actor, fresh=True):
        raise Refusal("FORBIDDEN", "The label was added by a bot, or by someone without write access.")


def _audit_refusal(task: IssueTask) -> None:
    summary, refused = f"No agent was started for {task.url}. {task.refusal}", AuditEntry.Status.REFUSED
    record("issue.labelled", task.labeller.user, summary, repository=task.repository, status=refused)


@transaction.atomic
def _end(task: IssueTask, ending: str) -> None:
    """Note that a labelling asks for no more work, and stop its agent. Its pull request stays open."""
    if not ending:
        return
    task.ending = ending
    task.save(update_fields=["ending"])
    if task.build and task.build.run and task.build.is_active:
        stop_run(None, task.build.run, task.get_ending_display().lower())


def _start_in_turn(policy: Policy, task: IssueTask) -> None:
    """Start the task, unless too many are at work, or the issue's last one has yet to stop."""
    builds = Build.objects.filter(issue_tasks__repository=task.repository).distinct()
    at_work = builds.filter(run__status__in=Run.ACTIVE)
    own = Build.objects.filter(issue_tasks__repository=task.repository, issue_tasks__url=task.url)
    if at_work.count() >= MAX_AT_ONCE or own.filter(run__status__in=Run.ACTIVE).exists():
        return
    earlier = own.order_by("created_at").last()
    try:
        with transaction.atomic():
            _start(policy, task, earlier if earlier and earlier.result and not earlier.is_over else None)
    except Refusal as refusal:
        with transaction.atomic():
            task.build, task.ending, task.refusal = None, Ending.REFUSED, str(refusal)
            task.save(update_fields=["build", "ending", "refusal"])
            _audit_refusal(task)


def _start(policy: Policy, task: IssueTask, unfinished: Build | None) -> None:
    """Start a task for the labelling. One whose proposal is still open goes on instead, with the new text."""
    person = task.labeller.user
    if not Agent.objects.filter(name=policy.issue_agent).exists():
        raise Refusal("NOT_SET_UP", "The repository's policy names no agent that exists. Ask an admin.")
    if build := unfinished:
        tell(person, build, "I have labelled the issue again. Read it again, and revise your change to fit.")
    else:
        request = f"Work on issue #{task.number}\n\nDo what the issue asks for. Its text follows."
        build = request_task(person, task.repository, request, policy.issue_agent, team_key_only=True)
    title = storable(f"{task.title} (issue {task.number})", 300)
    Build.objects.filter(pk=build.pk).update(issue_text=task.text, title=title)
    task.build = build
    task.save(update_fields=["build"])
    record("issue.labelled", person, f"{task.url} was labelled for an agent", subject=build, issue=task.url)


def _converse(forge: Forge, task: IssueTask, is_due: bool) -> None:
    """Read answers, bring the issue's comment up to date, and ask the agent's question."""
    build = Build.objects.select_related("run", "result").filter(pk=task.build_id).first()
    has_ended = _has_ended(task, build)
    if task.ending != Ending.GONE:
        is_recent = task.noticed_at and timezone.now() - task.noticed_at < _UNANNOUNCED
        if build and (is_due or is_recent) and not task.ending:
            questions.pass_on_answers(forge, task, build)
            build.refresh_from_db()
        key = f"task:{task.labelling}"
        if is_due and not task.ending:
            forget_if_deleted(forge, task.repository, task.number, key, on_issue=True)
        post_once(forge, task.repository, task.number, key, issue_comment(task, build), on_issue=True)
        if build and not task.ending:
            questions.ask(forge, task, build)
    if has_ended:
        task.is_settled = True
        task.save(update_fields=["is_settled"])


def _has_ended(task: IssueTask, build: Build | None) -> bool:
    """Return whether nothing more can happen that the issue should hear of."""
    if build is None or task.ending in (Ending.RELABELLED, Ending.GONE):
        return bool(task.ending)
    return bool(task.ending) and not build.is_active and (build.result is None or build.is_over)
