"""A session's timeline: for each step, the part of a screenshot to show and the target to mark."""

from dataclasses import dataclass

from executor.browser import Action, PageOptions, Viewport
from ricefactor.screenshots.models import Screenshot
from ricefactor.sessions.models import Session, Step

PAGE_SIZE = 40
_MARK_MARGIN = 5

Rectangle = tuple[int, int, int, int]


@dataclass(frozen=True)
class Picture:
    """One window's worth of a screenshot, as x, y, width and height, and the target within it."""

    shot: Screenshot
    window: Rectangle
    mark: Rectangle | None


@dataclass(frozen=True)
class Entry:
    """A step. If it left the page, its target is marked on `before`, the previous step's picture."""

    step: Step
    after: Picture | None
    before: Picture | None


def entries(session: Session, numbers: range) -> list[Entry]:
    """The steps with these numbers, in order."""
    sizes = {0: PageOptions.model_validate(session.options).viewport}
    for number, metadata in session.steps.filter(action=Action.RESIZE, success=True).values_list(
        "number", "metadata"
    ):
        sizes[number] = Viewport.model_validate(metadata["viewport"])
    rows = session.steps.filter(number__gte=numbers.start - 1, number__lt=numbers.stop)
    steps = {
        step.number: step
        for step in rows.select_related("screenshot").defer("compressed_dom", "replay", "screenshot__text")
    }
    return [
        _entry(steps[number], steps.get(number - 1), sizes[max(since for since in sizes if since <= number)])
        for number in numbers
        if number in steps
    ]


def _entry(step: Step, previous: Step | None, viewport: Viewport) -> Entry:
    target = step.metadata.get("target")
    if not (target and step.metadata.get("navigated")):
        return Entry(step, _picture(step, target, viewport), None)
    before = _picture(previous, target, viewport) if previous else None
    return Entry(step, _picture(step, None, viewport), before if before and before.mark else None)


def _picture(step: Step, target: dict[str, float] | None, viewport: Viewport) -> Picture | None:
    shot = step.screenshot
    if shot is None:
        return None
    scroll = step.metadata["scroll"]
    # Targets are in the document's coordinates; an image of the viewport starts where that was scrolled to.
    origin_x, origin_y = (0, 0) if shot.full_page else (scroll["x"], scroll["y"])
    width, height = min(viewport.width, shot.width), min(viewport.height, shot.height)
    left, top, mark = scroll["x"] - origin_x, scroll["y"] - origin_y, None
    if target:
        x, y = target["x"] - origin_x, target["y"] - origin_y
        if -target["height"] < y < shot.height and -target["width"] < x < shot.width:
            grown = (target["width"] + 2 * _MARK_MARGIN, target["height"] + 2 * _MARK_MARGIN)
            mark = (round(x - _MARK_MARGIN), round(y - _MARK_MARGIN), round(grown[0]), round(grown[1]))
            left = left if left <= x < left + width else x - width / 2
            top = top if top <= y < top + height else y - height / 2
    left, top = (
        round(max(0, min(*pair))) for pair in ((left, shot.width - width), (top, shot.height - height))
    )
    return Picture(shot, (left, top, width, height), mark)
