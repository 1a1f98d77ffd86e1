"""`rice-factor impl`: turn a file's approved ImplementationPlan into a diff."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from executor.code import ExecutorError, load_envelope
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.artifacts.actions import find_artifact
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.schemas import describe_artifact
from ricefactor.builds.actions import await_build, implementation_plan, request_implementation
from ricefactor.cli.building import local_options, next_steps, show_progress
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.cli.recipe_executor import agent_options
from ricefactor.lib.errors import NotFound, Refusal


@click.command("impl")
@click.argument("file")
@agent_options
@pass_invocation
def impl_command(call: Invocation, file: str, **options: Any) -> None:
    """Have an agent write FILE from its approved ImplementationPlan. The result is a Diff to review.

    FILE may also be the plan's id, or the file that the plan was submitted from.
    """
    show_progress()
    build = request_implementation(
        call.actor, _find_plan(call, file), local_options(**options), options["agent"]
    )
    if failure := await_build(build, math.inf).failure:
        causes = [report.error for report in build.reports if report.error]
        raise Refusal(failure[0], " ".join(causes) or failure[1])
    assert build.result is not None
    document = {**dict(describe_artifact(build.result)), "artifact": build.result_id, "build": build.pk}
    call.answer(document, f"{build}: done.\n{next_steps(build)}")


def _find_plan(call: Invocation, file: str) -> Artifact:
    """The newest approved plan for the file; failing that an unapproved one, for the gate to explain."""
    repository = call.repository()
    plans = Artifact.objects.filter(repository=repository, type="ImplementationPlan", status__in=REVIEWABLE)
    targets = {os.path.normpath(file), os.path.relpath(Path(file).resolve(), repository.root)}
    submitted = None
    with suppress(ExecutorError, OSError):
        submitted = load_envelope(Path(file).read_bytes()).payload
    found = [
        artifact
        for artifact in plans.order_by("-created_at")
        if (plan := implementation_plan(artifact)) == submitted or os.path.normpath(plan.target) in targets
    ]
    if found:
        return next((artifact for artifact in found if artifact.status == Status.APPROVED), found[0])
    try:
        return find_artifact(call.actor, file)
    except NotFound:
        raise Refusal("NOT_APPROVED", f"No approved ImplementationPlan has {file} as its target.") from None
