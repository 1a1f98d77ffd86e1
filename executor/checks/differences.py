"""What differs between two visits to a page, in its screenshots and its text.

There is no tolerance for small differences. Only what differs between two visits to the base counts as noise.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from executor.browser.diff import Difference, compare
from executor.browser.survey import Box, Item, Picture, Survey
from executor.checks.faults import Fault, fault_of, server_errors
from executor.checks.walk import Visit
from executor.text import counted

_WORD = re.compile(r"\w+|\W")
_NUMBER = re.compile(r"\d+")
#: Ids and times in an address or a message, which would make each one look new.
_SERIAL = re.compile(r"\b(?=[\w-]*\d)[\w-]{6,}\b")
#: How many pixels a letter may reach beyond its text's box.
_OVERHANG = 3


@dataclass
class Differences:
    """The differences at one step, as short sentences or names. `unseen` says what was not compared."""

    #: By the name of the picture. None for one that only one side has.
    pictures: dict[str, Difference | None] = field(default_factory=dict)
    #: For a panel's picture that the other side took at another place: its names before and after.
    pairs: dict[str, tuple[str, str]] = field(default_factory=dict)
    #: The panels that scroll by another distance.
    resized: list[str] = field(default_factory=list)
    text_added: list[str] = field(default_factory=list)
    text_removed: list[str] = field(default_factory=list)
    restyled: list[str] = field(default_factory=list)
    appeared: list[str] = field(default_factory=list)
    vanished: list[str] = field(default_factory=list)
    console_errors: list[str] = field(default_factory=list)
    failed_requests: list[str] = field(default_factory=list)
    violations: list[str] = field(default_factory=list)
    #: Text that changes by itself, such as a server's clock.
    ignored: list[str] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)

    @property
    def found(self) -> bool:
        """Whether anything differs."""
        return any(value for name, value in vars(self).items() if name not in ("ignored", "unseen"))


def differences(before: Visit, after: Visit, again: Visit | None = None) -> Differences:
    """Compare the base with the proposal. `again` is a second visit to the base, made after both."""
    old, new, later = before.survey, after.survey, (again or before).survey
    volatile = _volatile(old, new, later)
    found = Differences(ignored=[old.items[path].text for path in volatile if old.items[path].kind == "text"])
    _compare_words(found, old, new, later, volatile)
    _compare_pictures(found, old, new, later, volatile)
    bases = [before, again or before]
    found.console_errors = _new(console_errors(after), [e for base in bases for e in console_errors(base)])
    found.failed_requests = _new(_failures(after), [each for base in bases for each in _failures(base)])
    if old.violations is not None and new.violations is not None:
        more = Counter(new.violations) - (Counter(old.violations) | Counter(later.violations or {}))
        found.violations = [f"{rule}: {counted(number, 'more element')}" for rule, number in more.items()]
    found.unseen += _hidden_changes(old, new, later)
    found.unseen = list(dict.fromkeys([*found.unseen, *_unseen(before, after), *old.unseen, *new.unseen]))
    return found


def fault_after(before: Visit | None, after: Visit, again: Visit | None = None) -> Fault | None:
    """Return the proposal's fault at a step, taking into account what the base did there.

    A 4xx or blank page is taken to be the plan's intent only if the base has the same. A new server error
    is a fault even if the page hides it.
    """
    fault, on_base = fault_of(after), fault_of(before) if before else None
    if fault and fault != on_base and after.survey.url != "about:blank":
        return replace(fault, fatal=True)
    if fault or on_base or before is None:
        return fault
    known = [error for base in (before, again or before) for error in _server_errors(base)]
    new = _new(_server_errors(after), known)
    return Fault(f"The app answered with an error: {new[0]}", fatal=True) if new else None


def without_base(after: Visit) -> Differences:
    """Describe a step that only the proposal reached, so that there is nothing to compare with."""
    unseen = [*_unpictured(after), *after.survey.unseen]
    if failed := _failures(after):
        unseen.append(f"{counted(len(failed), 'request')} failed, such as {failed[0][:200]}.")
    return Differences(unseen=unseen)


def console_errors(visit: Visit) -> list[str]:
    """The errors that the page logged or threw during the step, and while it was looked at."""
    return [entry["text"] for entry in _events(visit, "consoleErrors")]


def _events(visit: Visit, kind: str) -> list[Any]:
    return [*visit.result.response.metadata.get(kind, ()), *visit.survey.events.get(kind, ())]


def _failures(visit: Visit) -> list[str]:
    failed = _events(visit, "failedRequests")
    return [
        *(f"{each['method']} {each['url']}: {each.get('status') or each['error']}" for each in failed),
        *(f"{url}: blocked, as only the app can be reached" for url in _events(visit, "blocked")),
    ]


def _new(entries: Iterable[str], known: Iterable[str]) -> list[str]:
    shapes = {_SERIAL.sub("#", entry) for entry in known}
    return [entry for entry in dict.fromkeys(entries) if _SERIAL.sub("#", entry) not in shapes]


def _server_errors(visit: Visit) -> list[str]:
    return server_errors(_events(visit, "failedRequests"))


def _unpictured(visit: Visit) -> Iterator[str]:
    if any(part.response.metadata.get("navigated") for part in visit.result.parts[1:]):
        yield f"Of the pages inside {visit.result.command.action}, only one was pictured."


def _unseen(before: Visit, after: Visit) -> Iterator[str]:
    yield from _unpictured(after)
    if (fault := fault_of(after)) and (on_base := fault_of(before)):
        sides = "On both sides" if fault == on_base else "With the change"
        yield f"{sides}, {fault.message[0].lower()}{fault.message[1:]}".rstrip(".") + "."
    elif old := [each for each in _failures(after) if not _new([each], _failures(before))]:
        yield f"On both sides, {counted(len(old), 'request')} failed, such as {old[0][:200]}."


def _hidden_changes(old: Survey, new: Survey, later: Survey) -> list[str]:
    """Report invisible text that differs, since an action that we did not take might reveal it."""
    first, second, proposed = (Counter(survey.hidden.values()) for survey in (old, later, new))
    changed = [*(proposed - (first | second)), *((first & second) - proposed)]
    return [f"Text that stayed invisible differs, such as “{text[:160]}”." for text in changed[:1]]


def _volatile(old: Survey, new: Survey, later: Survey) -> list[str]:
    """Find the items that change by themselves, such as a clock, and that the proposal does not change."""
    return [
        path
        for path, item in old.items.items()
        if path in new.items
        and later.items.get(path, item).text != item.text
        and _pattern(item.text, later.items[path].text).fullmatch(new.items[path].text)
    ]


def _pattern(first: str, second: str) -> re.Pattern[str]:
    """Build a pattern that matches both samples of a changing text, and later values of its numbers."""
    a, b = _WORD.findall(first), _WORD.findall(second)
    if len(a) == len(b):
        moving = [at for at, (x, y) in enumerate(zip(a, b, strict=True)) if x != y]
        # A number belongs to the change if no space parts them, as the hours of 12:59:58 do.
        chunk = [sum(token == " " for token in a[:at]) for at in range(len(a))]
        loose = {chunk[at] for at in moving}
        parts = [
            r"\w+"
            if at in moving
            else r"\d+"
            if chunk[at] in loose and _NUMBER.fullmatch(token)
            else re.escape(token)
            for at, token in enumerate(a)
        ]
        if all(a[at].isalnum() and b[at].isalnum() for at in moving):
            return re.compile("".join(parts))
    start = next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b, head = a[start:], b[start:], a[:start]
    end = next(
        (at for at, (x, y) in enumerate(zip(a[::-1], b[::-1], strict=False)) if x != y), min(len(a), len(b))
    )
    return re.compile(f"{re.escape(''.join(head))}.*{re.escape(''.join(a[len(a) - end :]))}")


def _compare_words(found: Differences, old: Survey, new: Survey, later: Survey, volatile: list[str]) -> None:
    def tally(survey: Survey, *kinds: str) -> Counter[str]:
        return Counter(
            _wording(item)
            for path, item in survey.items.items()
            if item.kind in kinds and path not in skipped
        )

    skipped = set(volatile)
    for kinds, come, gone in (
        (("text", "title"), found.text_added, found.text_removed),
        (("element",), found.appeared, found.vanished),
    ):
        first, second, proposed = (tally(survey, *kinds) for survey in (old, later, new))
        come += proposed - (first | second)
        gone += (first & second) - proposed
    # Ignored text is left out of the pictures, so its colours and fonts are compared here.
    found.restyled = [
        item.text
        for path, item in new.items.items()
        if path in old.items
        and (path in skipped or item.text == old.items[path].text)
        and item.look not in (old.items[path].look, later.items.get(path, old.items[path]).look)
    ]


def _wording(item: Item) -> str:
    return f"{item.text} (the title)" if item.kind == "title" else item.text


def _fixed_place(path: str, pictures: Sequence[Picture]) -> Box | None:
    """The box around a changing text, if that has the same place and size in all the pictures."""
    places = {picture.words.get(path) for picture in pictures}
    if len(places) == 1 and (place := places.pop()):
        x, y, width, height = place
        return x - _OVERHANG, y - _OVERHANG, width + 2 * _OVERHANG, height + 2 * _OVERHANG
    return None


def _beside(path: str, picture: Picture) -> list[tuple[int, Box]]:
    """Return the style hash and box of each element in a text's lines, to compare in place of pixels."""
    if path not in picture.lines:
        return []
    left, top, width, height = picture.lines[path]
    return [
        (paint, (x, y, w, h))
        for paint, (x, y, w, h) in picture.paints
        if x < left + width and left < x + w and y < top + height and top < y + h
    ]


def _pushed_sideways(sides: Sequence[list[tuple[int, Box]]]) -> list[Box]:
    """The boxes that every picture has, with the same top and size, but not at the same place."""
    places = [{box for _, box in side} for side in sides]
    shapes = set.intersection(*({box[1:] for box in boxes} for boxes in places))
    return [box for box in set.union(*places) - set.intersection(*places) if box[1:] in shapes]


def _counterpart(name: str, own: Survey, other: Survey) -> str:
    """Return the name of the picture in `other` that shows the same place, or "" if there is none.

    A panel of another height is pictured at other stops. The one as far along the panel then stands in.
    """
    if name in other.pictures:
        return name
    panel = own.pictures[name].panel
    ours, theirs = (
        [key for key, picture in each.pictures.items() if picture.panel == panel] for each in (own, other)
    )
    if not (panel and theirs):
        return ""
    return theirs[round(ours.index(name) / max(1, len(ours) - 1) * (len(theirs) - 1))]


def _compare_pictures(
    found: Differences, old: Survey, new: Survey, later: Survey, volatile: list[str]
) -> None:
    for name in dict.fromkeys([*new.pictures, *old.pictures]):
        before, after = _counterpart(name, new, old), _counterpart(name, old, new)
        if before != after:
            if (name in later.pictures) == (name in new.pictures) or (before, after) in found.pairs.values():
                continue
            if not (before and after):
                found.pictures[name] = None
                continue
            found.pairs[name] = before, after
            found.resized = list(dict.fromkeys([*found.resized, new.pictures[after].panel]))
        first, proposed = old.pictures[before], new.pictures[after]
        second = later.pictures.get(before, first)
        if proposed.data in (first.data, second.data):
            continue
        pictures = (first, second, proposed)
        ignoring = [box for picture in pictures for box in picture.masked]
        for path in volatile:
            if place := _fixed_place(path, pictures):
                ignoring.append(place)
                continue
            # Text of another size moves what stands beside it, so its whole lines are left out.
            ignoring += [picture.lines[path] for picture in pictures if path in picture.lines]
            beside, text = [_beside(path, picture) for picture in pictures], new.items[path].text
            painted = [Counter(paint for paint, _ in side) for side in beside]
            if painted[0] != painted[1]:
                ignoring += _pushed_sideways(beside)
                found.unseen.append(f"Something beside “{text[:160]}” changes by itself. Mask it.")
            elif painted[0] != painted[2] and text not in found.restyled:
                found.restyled.append(text)
        change = compare(first.data, proposed.data, tolerance=0, ignoring=ignoring)
        if change.changed_pixels and second.data != first.data:
            noise = compare(first.data, second.data, tolerance=0, ignoring=ignoring).regions
            ignoring += [(region.x, region.y, region.width, region.height) for region in noise]
            change = compare(first.data, proposed.data, tolerance=0, ignoring=ignoring)
            if noise:
                where = f"{noise[0].width} by {noise[0].height} px at {noise[0].x}, {noise[0].y}"
                found.unseen.append(
                    f"{name} has parts that change by themselves, such as {where}. Mask them."
                )
        if change.changed_pixels:
            found.pictures[name] = change
