"""Walking through the app before and after a change, and keeping the pictures."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import zip_longest

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone
from PIL import Image

from executor.browser import BrowserConfig, BrowserError, ExecutorConfig, Region, SessionManager, describe
from executor.checks import AppNotServedError
from executor.checks.differences import Differences, differences, shows_nothing
from executor.checks.walk import Visit, WalkthroughPlan, parse_walkthrough, served, visit
from executor.code import Change
from executor.text import storable, storable_json
from ricefactor.checks import trials
from ricefactor.checks.models import Comparison, Environment
from ricefactor.checks.reports import Report, Side, Step, View
from ricefactor.lib.errors import Refusal
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

_VIEWS = 6
_QUOTED = 6
_LISTED = 100


class _Walker:
    """Visits both sides of one comparison, and fills in its report."""

    def __init__(self, comparison: Comparison, manager: SessionManager, log: RunLog) -> None:
        self.report = Report(version=2)
        self._comparison, self._manager, self._log = comparison, manager, log
        self._subject = trials.Subject.of(comparison.artifact)
        self._moment: datetime = timezone.now().replace(second=0, microsecond=0)

    def compare(self, variant: str, plan: WalkthroughPlan) -> None:
        """Add the steps of one viewport and colour scheme."""
        report = self.report
        before, report.before_error = self._visit(plan, None, f"Before the change {variant}")
        after, report.after_error = self._visit(plan, self._subject.change, f"After the change {variant}")
        found = [differences(old, new) for old, new in zip(before, after, strict=False)]
        if any(each.found for each in found):
            again, _ = self._visit(plan, None, "Before the change again, to see what changes by itself")
            found = [differences(*visits) for visits in zip_longest(before, after, again) if all(visits[:2])]
        for old, new, each in zip_longest(before, after, found):
            report.steps.append(self._step(variant, old, new, each or Differences()))
        for listed, name in (
            (report.new_console_errors, "console_errors"),
            (report.new_failed_requests, "failed_requests"),
            (report.new_violations, "violations"),
        ):
            entries = (entry for each in found for entry in getattr(each, name))
            listed[:] = list(dict.fromkeys([*listed, *entries]))[:_LISTED]

    def _visit(self, plan: WalkthroughPlan, change: Change | None, heading: str) -> tuple[list[Visit], str]:
        """The steps on one side, or why its app did not start."""
        log, command = self._log, Environment.of(self._subject.repository).serve_command
        log(f"{heading.strip()}: $ {command}")
        with trials.workspace(self._subject, log, change) as space:
            if change:
                self._comparison.tree, self._comparison.sandboxed = space.tree, space.sandbox.isolated
            sandbox, cancelled = space.sandbox_for(command), log.cancelled.is_set
            try:
                with served(
                    sandbox, ["/bin/sh", "-c", command], plan, cwd=space.cwd, log=log, cancelled=cancelled
                ) as access:
                    return visit(self._manager, plan, access, self._moment, log=log, cancelled=cancelled), ""
            except AppNotServedError as error:
                if cancelled():
                    raise Refusal("CANCELLED", "The walkthrough was cancelled.") from None
                return [], str(error)

    def _step(self, variant: str, old: Visit | None, new: Visit | None, found: Differences) -> Step:
        names = sorted(found.pictures, key=lambda name: (name == "The window", found.pictures[name] is None))
        # The window is a part of the page, so it adds something only when nothing else differs.
        names = [name for name in names if name != "The window"] or names or ["The page"]
        first, *more = (
            View(
                name=name,
                before=self._side(old, name),
                after=self._side(new, name),
                changed_ratio=change.ratio if (change := found.pictures.get(name)) else 0,
                regions=_outermost(change.regions) if change else [],
            )
            for name in names[:_VIEWS]
        )
        either = new or old
        assert either is not None
        return Step(
            **dict(first),
            title=describe(either.result.command),
            variant=variant,
            more=more,
            changes=list(_in_words(found)),
            unseen=found.unseen,
            ignored=found.ignored[:_QUOTED],
            compared=bool(old and new and not (shows_nothing(old) and shows_nothing(new))),
        )

    def _side(self, seen: Visit | None, name: str) -> Side | None:
        if seen is None:
            return None
        side = Side(error=seen.result.response.error.message if seen.result.response.error else "")
        if picture := seen.survey.pictures.get(name):
            side.image = f"{hashlib.sha256(picture.data).hexdigest()[:24]}.png"
            side.width, side.height = Image.open(io.BytesIO(picture.data)).size
            if not default_storage.exists(path := self._comparison.image_path(side.image)):
                default_storage.save(path, ContentFile(picture.data))
        return side


def _outermost(regions: list[Region]) -> list[Region]:
    """A mark inside another mark only hides the page."""

    def holds(a: Region, b: Region) -> bool:
        return 0 <= b.x - a.x <= a.width - b.width and 0 <= b.y - a.y <= a.height - b.height

    return [
        inner for inner in regions if not any(outer != inner and holds(outer, inner) for outer in regions)
    ]


def _in_words(found: Differences) -> Iterator[str]:
    def some(entries: Sequence[str], form: str = "{}") -> str:
        rest = f" and {len(entries) - _QUOTED} more" if len(entries) > _QUOTED else ""
        return ", ".join(form.format(entry[:160]) for entry in entries[:_QUOTED]) + rest

    for heading, entries, form in (
        ("Gone", found.vanished, "{}"),
        ("Appeared", found.appeared, "{}"),
        ("Text removed", found.text_removed, "“{}”"),
        ("Text added", found.text_added, "“{}”"),
        ("Other colour or font", found.restyled, "“{}”"),
        ("New console errors", found.console_errors, "{}"),
        ("New failed requests", found.failed_requests, "{}"),
        ("New accessibility violations", found.violations, "{}"),
        ("On one side only", [name for name, change in found.pictures.items() if change is None], "{}"),
    ):
        if entries:
            yield f"{heading}: {some(entries, form)}"


def run_comparison(run: Run, log: RunLog) -> None:
    """The job. What it finds informs the reviewer, and decides something only if it is required."""
    if (comparison := trials.begin(Comparison, run, log)) is None:
        return
    walkthrough = comparison.artifact.repo.walkthroughs.filter(name=comparison.name).first()
    if walkthrough is None:
        raise Refusal(trials.NOT_NEEDED, "The walkthrough was removed.")
    try:
        with SessionManager(ExecutorConfig(browser=BrowserConfig(still_images=True))) as manager:
            walker = _Walker(comparison, manager, log)
            for variant, plan in parse_walkthrough(walkthrough.plan).variants().items():
                walker.compare(variant, plan)
                if walker.report.before_error or walker.report.after_error:
                    break
    except BrowserError as error:
        raise Refusal(str(error.code), f"Not run: {error}") from None
    report = walker.report
    comparison.report = storable_json(report.model_dump(mode="json"))
    failed = report.broken or report.verdict == "not_compared"
    comparison.status = Comparison.Status.FAILED if failed else Comparison.Status.PASSED
    comparison.output = storable(report.summary)
    log(comparison.output)
    trials.finish(comparison, "report")
