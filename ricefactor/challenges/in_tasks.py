"""The challenger in a task, whose agent hears of a finding before anyone is asked to look."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from django.db.models import F
from django.dispatch import receiver

from executor.code import Change, ExecutorError
from executor.code.git import Position
from ricefactor.approvals.models import Policy, Status
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.delivery import delivered
from ricefactor.builds.models import Build
from ricefactor.builds.tasking import wake_for_news
from ricefactor.challenges.challenging import Challenger, Record
from ricefactor.challenges.models import ChallengerCall, ChallengerFinding
from ricefactor.challenges.requests import request_of_task
from ricefactor.challenges.wording import for_author
from ricefactor.checks.trials import Subject
from ricefactor.lib.errors import Refusal
from ricefactor.runs.log import RunLog
from ricefactor.spending.budgets import why_wait

#: A task's agent is told of one finding this often. After that, people decide.
MOST_TIMES_SENT = 2


def challenge_work(build: Build, change: Change, at: Position, log: RunLog, is_last: bool) -> str:
    """Challenge a task's work before it is proposed, and return what its agent should be told.

    With `is_last`, the work is proposed whatever is found. Trouble here never fails the task: the challenge
    of its proposal meets it again, and says what it is.
    """
    policy = Policy.of(build.repo)
    if not policy.challenger:
        return ""
    record = Record(build.result, build)
    subject = Subject(build.repo, change=change, at=at if build.repo.is_remote else None)
    challenger = Challenger(record, subject, change.digest, log)
    try:
        found = challenger.rerun_findings()
        is_due = challenger.checks and not record.call_for([change.digest])
        is_due = is_due and not record.why_no_call(policy, is_asked=False, has_open_finding=bool(found))
        if is_due and (reason := why_wait(build.repo, build.author)):
            log(f"The challenger will try the proposal later. {reason}", "WARN")
        elif is_due:
            challenger.call_agent(policy, partial(request_of_task, build), build.author)
            found = list(record.findings.filter(state=ChallengerFinding.State.OPEN, artifact=None))
    except (ExecutorError, Refusal) as error:
        challenger.require_not_cancelled()
        log(f"The work could not be challenged. {error}", "WARN")
        return ""
    found = [] if is_last else _mark_sent(each for each in found if each.times_sent < MOST_TIMES_SENT)
    return for_author(found) if found else ""


def _mark_sent(rows: Iterable[ChallengerFinding]) -> list[ChallengerFinding]:
    found = list(rows)
    ChallengerFinding.objects.filter(pk__in=[each.pk for each in found]).update(
        times_sent=F("times_sent") + 1
    )
    return found


@receiver(delivered)
def hand_over(build: Build, artifact: Artifact, **_: Any) -> None:
    """Give a task's calls and findings to its proposal, whose digest may differ by line endings."""
    if not build.task:
        return
    worked_on = Build.objects.values_list("result_digest", flat=True).get(pk=build.pk)
    for rows in (ChallengerCall.objects.filter(build=build), ChallengerFinding.objects.filter(build=build)):
        rows.update(artifact=artifact)
        rows.filter(digest=worked_on).update(digest=artifact.digest or worked_on)
    Record(artifact).findings.update(challenge=artifact.challenges.filter(current=True).last())


def send_new_findings(artifact: Artifact) -> None:
    """Have a locked proposal's task answer the findings that came after it was proposed."""
    if artifact.status == Status.APPROVED or not artifact.builds.exclude(task="").exists():
        return
    unsent = Record(artifact).findings.filter(state=ChallengerFinding.State.OPEN, build=None, times_sent=0)
    if found := _mark_sent(unsent):
        for finding in found:
            artifact.news.create(key=finding.news_key, text=for_author([finding]))
        wake_for_news(artifact)
