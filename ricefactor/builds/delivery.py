"""Turns a build's result into a proposal, with its evidence."""

import re
from collections.abc import Iterator

from django.db import transaction

from executor.code import Change
from executor.text import name_some, storable
from recipes import BuildResult, RecipeReport
from ricefactor.approvals.comments import comment
from ricefactor.approvals.models import FINAL, Status
from ricefactor.artifacts.actions import Submission, revise, submit
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.models import Build
from ricefactor.lib.errors import Refusal


@transaction.atomic
def deliver(build: Build, result: BuildResult, change: Change, base: str) -> Artifact:
    """Propose a build's change, or revise the build's proposal if it has an open one.

    If an earlier build proposed the same change and that still waits, it is used for this build too.
    """
    reports = [each for each in result.recipes if each.is_done and not each.parts]
    submission = Submission(
        change=change,
        origin={"base": base},
        description=storable(result.answer.summary or build.task, 20_000) if result.answer else None,
        notes=[note for report in reports for note in _notes(report, change)],
        flags=list(dict.fromkeys(flag for report in reports for flag in report.flags)),
    )
    own, title = (
        Artifact.objects.filter(builds=build).exclude(status__in=FINAL).first(),
        _title(build, result),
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
    elif artifact.status == Status.CHANGES_REQUESTED and result.answer:
        comment(
            build.author,
            artifact,
            storable(f"The agent changed nothing, and says: {result.answer.summary}", 10_000),
        )
    Build.objects.filter(pk=build.pk).update(result=artifact, result_digest=change.digest, work=None)
    return artifact


def _title(build: Build, result: BuildResult) -> str:
    if result.answer:
        return result.answer.title or ("" if build.result_id else build.title)
    built = name_some(
        [each.name for each in result.recipes if each.status == "built" and not each.part_of], 3
    )
    title = f"Build {built}" if built and not build.implements else build.title
    return title + ("" if result.succeeded else " (other recipes did not build)")


def _notes(report: RecipeReport, change: Change) -> Iterator[str]:
    """Yield the notes for the reviewer. Each starts with its file, or else with the recipe's first file."""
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
