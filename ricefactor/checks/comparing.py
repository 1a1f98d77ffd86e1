"""Walking through the app before and after a change, and keeping the pictures."""

import hashlib
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from executor.browser import (
    BrowserError,
    BrowserPlan,
    Region,
    SessionManager,
    StepResult,
    compare,
    describe,
    parse_plan,
)
from executor.checks import AppNotServedError
from executor.checks.walk import walk
from executor.text import storable_json
from ricefactor.checks import trials
from ricefactor.checks.models import Comparison, Environment
from ricefactor.checks.reports import Report, Side, Step
from ricefactor.lib.errors import Refusal
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run


def _walk(
    comparison: Comparison,
    subject: trials.Subject,
    plan: BrowserPlan,
    manager: SessionManager,
    log: RunLog,
    *,
    changed: bool,
) -> tuple[list[StepResult], str]:
    """The steps on one side, or why its app did not start."""
    command = Environment.of(comparison.artifact.repo).serve_command
    log(f"{'After' if changed else 'Before'} the change: $ {command}")
    with trials.workspace(subject, log, changed=changed) as space:
        comparison.tree, comparison.sandboxed = space.tree, space.sandbox.isolated
        try:
            walked = walk(
                space.sandbox_for(command),
                ["/bin/sh", "-c", command],
                plan,
                cwd=space.cwd,
                log=log,
                cancelled=log.cancelled.is_set,
                manager=manager,
                keep_going=True,
            )
        except AppNotServedError as error:
            if log.cancelled.is_set():
                raise Refusal("CANCELLED", "The walkthrough was cancelled.") from None
            return [], str(error)
    return walked.steps, ""


def _side(comparison: Comparison, step: StepResult) -> Side:
    side = Side(error=step.response.error.message if step.response.error else "")
    if shot := step.screenshot:
        side.image = f"{hashlib.sha256(shot.data).hexdigest()[:24]}.{shot.format}"
        side.width, side.height = shot.width, shot.height
        if not default_storage.exists(path := comparison.image_path(side.image)):
            default_storage.save(path, ContentFile(shot.data))
    return side


def _outermost(regions: list[Region]) -> list[Region]:
    """A mark inside another mark only hides the page."""

    def holds(a: Region, b: Region) -> bool:
        return 0 <= b.x - a.x <= a.width - b.width and 0 <= b.y - a.y <= a.height - b.height

    return [
        inner for inner in regions if not any(outer != inner and holds(outer, inner) for outer in regions)
    ]


def _pair(comparison: Comparison, before: list[StepResult], after: list[StepResult]) -> Iterator[Step]:
    """Line the two walks up, since a conditional step may go another way on each."""
    titles = [[describe(step.command) for step in side] for side in (before, after)]
    for tag, a, b, c, d in SequenceMatcher(None, titles[0], titles[1], autojunk=False).get_opcodes():
        padding: list[StepResult | None] = [] if tag == "equal" else [None] * (b - a)
        for old, new in zip_longest(before[a:b], [*padding, *after[c:d]]):
            step = Step(
                title=describe((new or old).command),
                before=_side(comparison, old) if old else None,
                after=_side(comparison, new) if new else None,
            )
            if (
                old
                and new
                and old.screenshot
                and new.screenshot
                and old.screenshot.data != new.screenshot.data
            ):
                difference = compare(old.screenshot.data, new.screenshot.data)
                step.changed_ratio, step.regions = difference.ratio, _outermost(difference.regions)
            yield step


def _console_errors(steps: list[StepResult]) -> dict[str, None]:
    return dict.fromkeys(error for step in steps for error in step.console_errors)


def run_comparison(run: Run, log: RunLog) -> None:
    """The job. What it finds informs the reviewer, and decides nothing."""
    if (comparison := trials.begin(Comparison, run, log)) is None:
        return
    walkthrough = comparison.artifact.repo.walkthroughs.filter(name=comparison.name).first()
    if walkthrough is None:
        raise Refusal(trials.NOT_NEEDED, "The walkthrough was removed.")
    try:
        plan, subject = parse_plan(walkthrough.plan), trials.Subject.of(comparison.artifact)
        with SessionManager() as manager:
            before, before_error = _walk(comparison, subject, plan, manager, log, changed=False)
            after, after_error = _walk(comparison, subject, plan, manager, log, changed=True)
    except BrowserError as error:
        raise Refusal(str(error.code), f"Not run: {error}") from None
    known = _console_errors(before)
    report = Report(
        steps=list(_pair(comparison, before, after)),
        before_error=before_error,
        after_error=after_error,
        new_console_errors=[error for error in _console_errors(after) if error not in known][:100],
    )
    comparison.report = storable_json(report.model_dump(mode="json"))
    comparison.status = Comparison.Status.FAILED if report.broken else Comparison.Status.PASSED
    comparison.output = f"{len(report.changed_steps)} of {len(report.steps)} steps differ."
    log(comparison.output)
    trials.finish(comparison, "report")
