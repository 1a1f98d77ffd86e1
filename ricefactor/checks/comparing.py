"""Walking through the app before and after a change, and keeping the pictures."""

import hashlib
import io
from collections.abc import Iterator
from datetime import datetime
from itertools import zip_longest

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone
from PIL import Image

from executor.browser import BrowserConfig, BrowserError, ExecutorConfig, Region, SessionManager, describe
from executor.checks.differences import Differences, differences, fault_after, without_base
from executor.checks.faults import Fault, fault_of
from executor.checks.walk import Visit, WalkthroughPlan, parse_walkthrough, visit_app
from executor.code import Change, ExecutorError
from executor.text import name_some, storable, storable_json
from ricefactor.checks import trials
from ricefactor.checks.models import NEEDS_CONSENT, Comparison, Walkthrough
from ricefactor.checks.passwords import unsealed
from ricefactor.checks.reports import ComparedStep, Report, Side, View, settings_digest
from ricefactor.lib.errors import Refusal
from ricefactor.runs.log import RunLog

_VIEWS = 6
_QUOTED = 6
_LISTED = 100


class _Walker:
    """Visits both sides of one comparison, and collects its report and images."""

    def __init__(
        self,
        comparison: Comparison,
        subject: trials.Subject,
        command: str,
        manager: SessionManager,
        log: RunLog,
    ) -> None:
        self.report = Report(version=2)
        self.images: dict[str, bytes] = {}
        self._comparison, self._subject, self._command = comparison, subject, command
        self._manager, self._log = manager, log
        self._moment: datetime = timezone.now().replace(second=0, microsecond=0)

    def compare(self, variant: str, plan: WalkthroughPlan) -> None:
        """Add the steps of one viewport and colour scheme."""
        report = self.report
        before: list[Visit] = []
        if not report.before_error:  # An app that did not start is not waited for again.
            before, report.before_error = self._visit(plan, None, f"Before the change {variant}")
        after, report.after_error = self._visit(plan, self._subject.change, f"After the change {variant}")
        again: list[Visit] = []
        found = [differences(old, new) for old, new in zip(before, after, strict=False)]
        if any(each.found for each in found):
            again, _ = self._visit(plan, None, "Before the change again, to see what changes by itself")
            found = [differences(*visits) for visits in zip_longest(before, after, again) if all(visits[:2])]
        found += [without_base(new) for new in after[len(found) :]]
        for old, new, later, each in zip_longest(before, after, again, found):
            if old or new:
                report.steps.append(self._step(variant, old, new, later, each or Differences()))
        for listed, name in (
            (report.new_console_errors, "console_errors"),
            (report.new_failed_requests, "failed_requests"),
            (report.new_violations, "violations"),
        ):
            entries = (entry for each in found for entry in getattr(each, name))
            listed[:] = list(dict.fromkeys([*listed, *entries]))[:_LISTED]

    def _visit(self, plan: WalkthroughPlan, change: Change | None, heading: str) -> tuple[list[Visit], str]:
        """The steps on one side, or why its app did not start."""
        log, command, cancelled = self._log, self._command, self._log.cancelled.is_set
        log(f"{heading.strip()}: $ {command}")
        try:
            with trials.workspace(self._subject, log, change) as space:
                if change:
                    self._comparison.tree, self._comparison.sandboxed = space.tree, space.sandbox.isolated
                    self.report.outdated = list(space.outdated)
                sandbox, shell = space.sandbox_for(command), ["/bin/sh", "-c", command]
                visits = visit_app(
                    self._manager,
                    sandbox,
                    shell,
                    plan,
                    self._moment,
                    cwd=space.cwd,
                    log=log,
                    cancelled=cancelled,
                )
                return visits, ""
        except ExecutorError as error:
            if cancelled():
                raise Refusal("CANCELLED", "The walkthrough was cancelled.") from None
            if error.code == "APP_NOT_SERVED" or (error.code == "SETUP_FAILED" and not change):
                return [], str(error)
            raise

    def _step(
        self, variant: str, old: Visit | None, new: Visit | None, again: Visit | None, found: Differences
    ) -> ComparedStep:
        either = new or old
        assert either is not None
        old_fault, new_fault = fault_of(old) if old else None, fault_after(old, new, again) if new else None
        names = sorted(found.pictures, key=lambda name: (name == "The window", found.pictures[name] is None))
        names = names if old else list(either.survey.pictures)
        # The window is a part of the page, so it adds something only when nothing else differs.
        names = [name for name in names if name != "The window"] or names or ["The page"]
        first, *more = (
            View(
                name=name,
                before=self._side(old, old_fault, found.pairs.get(name, (name, name))[0]),
                after=self._side(new, new_fault, found.pairs.get(name, (name, name))[1]),
                changed_ratio=change.ratio if (change := found.pictures.get(name)) else 0,
                regions=_outermost(change.regions) if change else [],
            )
            for name in names[:_VIEWS]
        )
        return ComparedStep(
            **dict(first),
            title=describe(either.result.command),
            variant=variant,
            more=more,
            changes=list(_in_words(found)),
            unseen=found.unseen,
            ignored=found.ignored[:_QUOTED],
            compared=bool(new and (not new_fault or (old and not old_fault))),
        )

    def _side(self, seen: Visit | None, fault: Fault | None, name: str) -> Side | None:
        if seen is None:
            return None
        side = Side(error=fault.message, fatal=fault.fatal) if fault else Side()
        if picture := seen.survey.pictures.get(name):
            side.image = f"{hashlib.sha256(picture.data).hexdigest()[:24]}.png"
            side.width, side.height = Image.open(io.BytesIO(picture.data)).size
            self.images[side.image] = picture.data
        return side


def _outermost(regions: list[Region]) -> list[Region]:
    """A mark inside another mark only hides the page."""

    def holds(a: Region, b: Region) -> bool:
        return 0 <= b.x - a.x <= a.width - b.width and 0 <= b.y - a.y <= a.height - b.height

    return [
        inner for inner in regions if not any(outer != inner and holds(outer, inner) for outer in regions)
    ]


def _in_words(found: Differences) -> Iterator[str]:
    for heading, entries, form in (
        ("Gone", found.vanished, "{}"),
        ("Appeared", found.appeared, "{}"),
        ("Text removed", found.text_removed, "“{}”"),
        ("Text added", found.text_added, "“{}”"),
        ("Other colour or font", found.restyled, "“{}”"),
        ("New console errors", found.console_errors, "{}"),
        ("New failed requests", found.failed_requests, "{}"),
        ("New accessibility violations", found.violations, "{}"),
        ("Scrolls by another distance", found.resized, "{}"),
        ("On one side only", [name for name, change in found.pictures.items() if change is None], "{}"),
    ):
        if entries:
            yield f"{heading}: {name_some([form.format(entry[:160]) for entry in entries], _QUOTED)}"


def compare(
    comparison: Comparison, walkthrough: Walkthrough, subject: trials.Subject, log: RunLog
) -> dict[str, bytes]:
    """Walk through both sides and fill in `comparison`, without saving it. Return its images by name."""
    if not (command := subject.environment.serve_command):
        raise Refusal("APP_NOT_SERVED", "Not run: the repository has no serve command.")
    if subject.is_untrusted and walkthrough.plan.get("passwords"):
        raise Refusal(NEEDS_CONSENT, "Not run: it types a password, and nobody has vouched for this code.")
    try:
        with SessionManager(ExecutorConfig(browser=BrowserConfig(still_images=True))) as manager:
            walker = _Walker(comparison, subject, command, manager, log)
            for variant, plan in parse_walkthrough(unsealed(walkthrough.plan)).variants().items():
                walker.compare(variant, plan)
                if walker.report.after_error:
                    break
    except BrowserError as error:
        raise Refusal(str(error.code), f"Not run: {error}") from None
    report = walker.report
    report.settings = settings_digest(walkthrough.plan, subject.environment.serving_key)
    comparison.report = log.masker.json(storable_json(report.model_dump(mode="json")))
    comparison.status = Comparison.Status.FAILED if report.failure else Comparison.Status.PASSED
    comparison.output = storable(log.masker.text(report.summary))
    log(comparison.output)
    return walker.images


def save_images(comparison: Comparison, images: dict[str, bytes]) -> None:
    """Store the images of a saved comparison."""
    for name, data in images.items():
        if not default_storage.exists(path := comparison.image_path(name)):
            default_storage.save(path, ContentFile(data))
