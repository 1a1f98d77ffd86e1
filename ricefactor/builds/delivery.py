"""Turns a build's result into a proposal, with its evidence."""

import re
from collections.abc import Iterator, Sequence

from django.db import transaction
from django.dispatch import Signal

from executor.code import Change
from executor.text import name_some, storable
from recipes import REJECTED, BuildResult, RecipeReport
from ricefactor.approvals.comments import comment
from ricefactor.approvals.models import FINAL, Status
from ricefactor.artifacts.actions import Submission, revise, submit
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.describing import description_of
from ricefactor.builds.models import Build, BuildRound
from ricefactor.lib.errors import Refusal

#: Sent with the `build` and its `artifact`, in the transaction that proposes or revises it.
delivered = Signal()


@transaction.atomic
def deliver(
    build: Build, result: BuildResult, change: Change, base: str, sent_back: Sequence[Artifact]
) -> Artifact:
    """Propose a build's change, or revise the build's proposal if it has an open one.

    If an earlier build proposed the same change and that still waits, it is used for this build too.
    `sent_back` is what `sent_back_before` gave when the run began. One of those may be revised instead.
    """
    reports = [each for each in result.recipes if each.is_done and not each.parts]
    writer = _writer(build, reports)
    submission = Submission(
        change=change,
        origin={"base": base},
        description=description_of(build, result),
        written_by=writer.written_by,
        model_name=writer.model_name,
        notes=[note for report in reports for note in _notes(report, change)],
        flags=list(dict.fromkeys(flag for report in reports for flag in report.flags)),
    )
    title, artifact = _title(build, result), _open_proposal(build, result.recipes, sent_back)
    if artifact and (unrevised := _unrevised(artifact, build, result.recipes)):
        raise Refusal("BUILD_FAILED", f"Did not build: {name_some(unrevised)}. The proposal is as it was.")
    if artifact is None:
        waiting = Artifact.objects.filter(
            repository=build.repo, status__in=(Status.PENDING, Status.APPROVED), builds__task=""
        )
        same = None if build.task else waiting.filter(digest=change.digest).first()
        artifact = same or submit(build.author, build.repo, submission, title)
    elif artifact.digest != change.digest or artifact.status == Status.STALE:
        revise(build.author, artifact, submission, title)
    elif artifact.status == Status.CHANGES_REQUESTED:
        said = f", and says: {result.answer.summary}" if result.answer else "."
        comment(build.author, artifact, storable(f"The agent changed nothing{said}", 10_000))
    work = (
        change.to_bytes() if artifact.status == Status.INVALID else None
    )  # A refused revision has no change.
    Build.objects.filter(pk=build.pk).update(result=artifact, result_digest=change.digest, work=work)
    delivered.send(Build, build=build, artifact=artifact)
    return artifact


def sent_back_before(build: Build) -> list[Artifact]:
    """Return the proposals of builds like this one that wait for changes, and that its author may revise."""
    found = Artifact.objects.filter(
        repository=build.repo,
        status=Status.CHANGES_REQUESTED,
        builds__task="",
        builds__implements=build.implements_id,
    )
    return list((found if build.author.can_review else found.filter(author=build.author)).distinct())


def _writer(build: Build, reports: list[RecipeReport]) -> Build:
    """Return the build whose agent wrote the work. One that called no agent reuses an earlier one's."""
    if build.rounds.exists():
        return build
    calls = BuildRound.objects.filter(
        build__repository=build.repo, recipe__in=[each.name for each in reports]
    )
    latest = calls.only("build").last()
    return latest.build if latest else build


def _open_proposal(
    build: Build, reports: list[RecipeReport], sent_back: Sequence[Artifact]
) -> Artifact | None:
    """Return the build's own open proposal, or else one that was sent back and whose recipes it covers."""
    if own := Artifact.objects.filter(builds=build).first():
        own.lock()
        if own.status not in FINAL:
            return own
        if build.task or Build.objects.filter(pk=build.pk, run__cancel_requested=True).exists():
            raise Refusal(
                "TASK_OVER",
                f"Its proposal was {own.status} while the agent worked, so there is no new revision. "
                "What the agent changed is on the build's page.",
            )
    names = {report.part_of or report.name for report in reports}
    for artifact in sent_back:
        artifact.lock()
        theirs = artifact.builds.latest("created_at").reports
        if artifact.status not in FINAL and {each.part_of or each.name for each in theirs} <= names:
            return artifact
    return None


def _unrevised(artifact: Artifact, build: Build, reports: list[RecipeReport]) -> list[str]:
    """Return the recipes that the proposal holds, and that did not build this time.

    A revision without them would drop their files, and end the objection to them.
    """
    earlier = [report for other in artifact.builds.exclude(pk=build.pk) for report in other.reports]
    held = {report.name for report in earlier if report.is_done}
    return [
        each.name for each in reports if not each.is_done and (each.reason == REJECTED or each.name in held)
    ]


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
