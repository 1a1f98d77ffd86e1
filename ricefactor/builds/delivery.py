"""Handing a build's result to the inbox, with its evidence."""

import re
from collections.abc import Iterator

from django.db import transaction

from executor.code import Change
from executor.text import storable
from recipes import Outcome, RecipeReport, summary
from ricefactor.approvals.comments import comment
from ricefactor.approvals.models import FINAL, Status
from ricefactor.artifacts.actions import Submission, revise, submit
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.models import Build
from ricefactor.lib.errors import Refusal


@transaction.atomic
def deliver(build: Build, outcome: Outcome, change: Change, base: str) -> Artifact:
    """A build that goes on revises its own open proposal.

    If an earlier build's diff is the same and still waits, that one stands for this build too.
    """
    reports = [each for each in outcome.recipes if each.status in ("built", "skipped") and not each.parts]
    submission = Submission(
        change=change,
        origin={"base": base},
        description=storable(outcome.answer.summary or build.task, 20_000) if outcome.answer else None,
        notes=[note for report in reports for note in _notes(report, change)],
        flags=list(dict.fromkeys(flag for report in reports for flag in report.flags)),
    )
    own, title = (
        Artifact.objects.filter(builds=build).exclude(status__in=FINAL).first(),
        _title(build, outcome),
    )
    waiting = Artifact.objects.filter(repository=build.repo, status__in=(Status.PENDING, Status.APPROVED))
    artifact = own if build.task else waiting.filter(digest=change.digest, builds__isnull=False).first()
    if build.task and build.result_id and not own:
        raise Refusal(
            "TASK_OVER", "Its proposal was decided while the agent worked, so this revision is dropped."
        )
    if own and (own.digest != change.digest or own.status == Status.STALE):
        revise(build.author, artifact := own, submission, title)
    elif artifact is None:
        artifact = own or submit(build.author, build.repo, submission, title)
    elif artifact.status == Status.CHANGES_REQUESTED and outcome.answer:
        comment(
            build.author,
            artifact,
            storable(f"The agent changed nothing, and says: {outcome.answer.summary}", 10_000),
        )
    Build.objects.filter(pk=build.pk).update(result=artifact, result_digest=change.digest, work=None)
    return artifact


def _title(build: Build, outcome: Outcome) -> str:
    if outcome.answer:
        return outcome.answer.title or ("" if build.result_id else build.title)
    built = summary([each.name for each in outcome.recipes if each.status == "built" and not each.part_of], 3)
    title = f"Build {built}" if built and not build.implements else build.title
    return title + ("" if outcome.succeeded else " (other recipes did not build)")


def _notes(report: RecipeReport, change: Change) -> Iterator[str]:
    """Each starts with its file. One that is about no file in particular gets the recipe's first."""
    place = next((path for path in change.paths if path.startswith(report.source_dir)), change.paths[0])
    survivors = report.mutation.survivors if report.mutation else []
    for text in (
        *report.notes,
        *report.suppressions,
        *(f"{each}: this fault was put in, and no test noticed" for each in survivors),
        *report.suggestions,
    ):
        yield text if re.match(r"[^\s:]+\.\w+:", text) else f"{place}: {text}"
    if report.matrix:
        rows = [
            f"{row.id} ({row.level}): "
            f"{row.problem or ', '.join(each.citation for each in row.evidence if each.kind)}"
            for row in report.matrix
        ]
        proven = f"{sum(row.satisfied for row in report.matrix)} of {len(rows)}"
        yield "\n".join([f"{place}: {proven} requirements of {report.name} have verified evidence.", *rows])
