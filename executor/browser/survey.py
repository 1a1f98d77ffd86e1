"""Capturing a whole page: its full length, its scrolling panels and frames, its text and its errors."""

import asyncio
import io
import json
import math
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from PIL import Image
from playwright.async_api import Error, FloatRect, Frame, JSHandle

from executor.browser import accessibility
from executor.browser.capture import MAX_WIDTH, pixels
from executor.browser.commands import Action, Command
from executor.browser.elements import locate_in
from executor.browser.errors import BrowserError, headline
from executor.browser.navigation import settle
from executor.browser.scripts import script
from executor.browser.session import Session
from executor.browser.steady import Steadiness
from executor.browser.step import StepContext

MAX_HEIGHT = 48_000
MAX_PICTURES = 80
SECONDS = 120
_TILE = 8000
_RETAKES = 3
#: Pictures of a panel overlap, so that a sticky header hides nothing for good.
_STRIDE = 0.75
#: How much of a page's own time passes before it is looked at, in turns with waits for the network.
_TURNS = (0.25, 0.25, 0.5)
#: The seconds of a page's own time that pass after each scroll: at least, and at most while it reacts.
_LEAST_REACTION, _MOST_REACTION = 0.05, 1.0

#: A hash of how each element is drawn, by the number of its frame and its path.
_Appearances = dict[tuple[int, str], int]
Box = tuple[float, float, float, float]


class Item(NamedTuple):
    """A piece of text, a notable element or the title. `look` is a text's colours and font."""

    kind: Literal["text", "element", "title"]
    text: str
    look: str = ""


@dataclass(frozen=True)
class Picture:
    """A PNG, with where each text's lines are in it, and what the plan masks."""

    data: bytes = field(repr=False)
    lines: dict[str, Box]
    masked: list[Box]
    #: Where each text itself is, without the rest of its lines.
    words: dict[str, Box] = field(default_factory=dict, repr=False)
    #: For each element, a hash of how it is painted, and where it is.
    paints: list[tuple[int, Box]] = field(default_factory=list, repr=False)
    #: The name of the scrolling panel that it shows a part of, if any.
    panel: str = ""


@dataclass
class Survey:
    """All that was seen of one page. `unseen` says in sentences what was not, and why."""

    pictures: dict[str, Picture] = field(default_factory=dict)
    #: By their path in the document.
    items: dict[str, Item] = field(default_factory=dict)
    #: By the path of its element, the text that takes up room and never became visible.
    hidden: dict[str, str] = field(default_factory=dict)
    #: None if they could not be looked for.
    violations: dict[str, int] | None = None
    url: str = ""
    status: int = 0
    #: What the page reported while it was looked at, by the kinds of `PageEvents`.
    events: dict[str, list[Any]] = field(default_factory=dict)
    unseen: list[str] = field(default_factory=list)

    @property
    def is_blank(self) -> bool:
        """Whether it has no words, and every picture is of one colour."""
        return all(item.kind == "title" for item in self.items.values()) and all(
            Image.open(io.BytesIO(picture.data)).getcolors(1) for picture in self.pictures.values()
        )


async def survey(session: Session, masks: Sequence[str]) -> Survey:
    """Look at the active tab of a steady session, and leave it scrolled as it was. Never raises."""
    assert session.steadiness is not None
    found, deadline = Survey(), asyncio.get_running_loop().time() + SECONDS
    try:
        async with asyncio.timeout_at(deadline):
            step = StepContext(session, Command(action=Action.GET_DOM), await session.tabs.get(), deadline)
            await _Surveyor(step, session.steadiness, found).run(masks)
    except TimeoutError:
        found.unseen.append(f"Looking at the page took more than {SECONDS} seconds.")
    except (Error, BrowserError) as error:
        found.unseen.append(f"The page could not be looked at to the end: {headline(error)}")
    found.events = session.events.drain()
    return found


class _Surveyor:
    def __init__(self, step: StepContext, steadiness: Steadiness, found: Survey) -> None:
        self._step, self._steadiness, self._found = step, steadiness, found
        self._tools: dict[Frame, JSHandle] = {}
        #: The frame numbers and paths of the elements that were visible at some scroll position.
        self._shown: set[tuple[int, str]] = set()
        #: The same for those that change without any scrolling, such as a clock. None until that is known.
        self._restless: set[tuple[int, str]] | None = None

    async def run(self, masks: Sequence[str]) -> None:
        for seconds in _TURNS:
            await self._steadiness.advance(seconds)
            await settle(self._step)
        main, self._found.status = self._step.page.main_frame, self._step.tab.status
        self._found.url = self._step.page.url
        await self._enter_frames(masks)
        await self._calm()
        page, *_ = await self._scrollers(main)
        start = await self._call(main, "measure", page)
        if start["height"] > start["shownHeight"] or start["width"] > start["shownWidth"]:
            await self._shoot("The window")  # First, since scrolling may close a menu.
            await self._whole_page(page, masks)
        else:
            await self._shoot("The page")
        panels = [
            (frame, panel, await self._call(frame, "measure", panel), f" in frame {number}" if number else "")
            for number, frame in enumerate(self._tools)
            for panel in (await self._scrollers(frame))[frame is main :]
        ]
        for frame, panel, _, where in panels:
            await self._panel(frame, panel, where)
        for frame, panel, place, _ in [*panels, (main, page, start, "")]:
            await self._call(frame, "restore", [panel, place["left"], place["top"]])
        seen = {path.partition(":")[0] for path in self._found.items}
        self._found.hidden = {path: text for path, text in self._found.hidden.items() if path not in seen}
        try:
            self._found.violations = await accessibility.violations(self._step.tab)
        except Error as error:
            self._found.unseen.append(f"Accessibility was not checked: {headline(error)}")
        if waiting := self._steadiness.unanswered:
            self._found.unseen.append(f"The page was still loading {waiting[0][:200]}.")

    async def _call(self, frame: Frame, name: str, argument: object = None) -> Any:
        return await self._tools[frame].evaluate(f"(tools, argument) => tools.{name}(argument)", argument)

    async def _scrollers(self, frame: Frame) -> list[JSHandle]:
        own = list(self._tools).index(frame)
        seen = json.dumps([path for number, path in self._shown if number == own])
        listed = await self._tools[frame].evaluate_handle(
            "(tools, seen) => tools.scrollers(JSON.parse(seen))", seen
        )
        return list((await listed.get_properties()).values())

    async def _enter_frames(self, masks: Sequence[str]) -> None:
        """Every frame that is shown gets the script, and learns what the plan masks."""
        self._tools = {}
        for frame in self._step.page.frames:
            if frame.parent_frame and not (
                frame.parent_frame in self._tools
                and frame.url
                and await (await frame.frame_element()).is_visible()
            ):
                continue
            self._tools[frame] = await frame.evaluate_handle(script("survey"))
            for selector in masks:
                await self._call(frame, "mask", await locate_in(frame, selector).element_handles())

    async def _calm(self) -> None:
        for _ in range(2):  # What lazy loading brings may have animations of its own.
            for frame in self._tools:
                await self._call(frame, "calm")
            await self._steadiness.quiet()

    async def _appearances(self, *, everywhere: bool = False) -> _Appearances:
        """How the elements in view are drawn, once their transitions have ended."""
        found: _Appearances = {}
        for number, frame in enumerate(self._tools):
            await self._call(frame, "calm")
            hashes = json.loads(await self._call(frame, "appearances", everywhere))
            found |= {(number, path): value for path, value in hashes.items()}
        return found

    async def _scroll(self, frame: Frame, scroller: JSHandle, stop: tuple[int, int]) -> _Appearances:
        """Scroll, and let the page react. Return how what is then in view is drawn.

        Time passes only for as long as the page reacts, since it also runs out for messages and sessions.
        """
        if self._restless is None:
            earlier = await self._appearances(everywhere=True)
            await self._steadiness.advance(_LEAST_REACTION)
            self._restless = {
                key for key, _ in earlier.items() ^ (await self._appearances(everywhere=True)).items()
            }
        await self._call(frame, "watchTimers")
        await self._call(frame, "scroll", [scroller, *stop])
        await self._call(self._step.page.main_frame, "drawn")
        delay = await self._call(frame, "stopWatchingTimers")
        turn, left = min(delay + _LEAST_REACTION, _MOST_REACTION), _MOST_REACTION
        now = await self._appearances()
        while left > 0:
            await self._steadiness.advance(turn)
            await self._steadiness.quiet(at_once=True)
            earlier, now = now, await self._appearances()
            if all(key in self._restless for key, _ in now.items() ^ earlier.items()):
                break
            turn, left = _TURNS[0], left - turn
        self._shown |= now.keys()
        return now

    async def _scroll_to_the_end(self, page: JSHandle) -> dict[tuple[int, int], _Appearances]:
        """Go through the page a stride at a time, and return what was in view at each stop."""
        main, stops, top = self._step.page.main_frame, {}, 0
        size = await self._call(main, "measure", page)
        while True:
            for left, _ in _strides((min(size["width"], MAX_WIDTH), 0), (size["shownWidth"], 0)):
                stops[left, top] = await self._scroll(main, page, (left, top))
            if top + size["shownHeight"] >= size["height"]:
                await self._steadiness.advance(_TURNS[0])  # More may be loaded at the end.
                await self._steadiness.quiet()
            size = await self._call(main, "measure", page)
            last = min(size["height"], MAX_HEIGHT) - size["shownHeight"]
            if top >= last:
                return stops
            top = min(top + math.ceil(size["shownHeight"] * _STRIDE), last)

    async def _whole_page(self, page: JSHandle, masks: Sequence[str]) -> None:
        """Scroll to the end, for content that appears only then, and picture it all from the top."""
        main = self._step.page.main_frame
        stops = await self._scroll_to_the_end(page)
        await self._scroll(main, page, (0, 0))
        await self._enter_frames(masks)
        await self._calm()
        at_the_top = await self._appearances(everywhere=True)
        size = await self._call(main, "measure", page)
        width, height = min(size["width"], MAX_WIDTH), min(size["height"], MAX_HEIGHT)
        for top in range(0, height, _TILE):
            name = f"The page from {top:,} px down" if top else "The page"
            await self._shoot(name, FloatRect(x=0, y=top, width=width, height=min(_TILE, height - top)))
        if (width, height) != (size["width"], size["height"]):
            self._found.unseen.append(f"The page goes on beyond {width:,} by {height:,} px.")
        # What shows only while it is in view is missing from those pictures.
        for (left, top), appearances in stops.items():
            if appearances.items() <= at_the_top.items():
                continue
            if len(self._found.pictures) >= MAX_PICTURES:
                self._found.unseen.append(f"The page goes on beyond the limit of {MAX_PICTURES} pictures.")
                return
            await self._scroll(main, page, (left, top))
            place = "at the end" if top and top == max(down for _, down in stops) else f"{top:,} px down"
            await self._shoot(f"The window, {place}" + (f" and {left:,} px across" if left else ""))

    async def _panel(self, frame: Frame, panel: JSHandle, where: str) -> None:
        """Picture a scrolling element, a stride at a time."""
        size = await self._call(frame, "measure", panel)
        shown = (size["shownWidth"], size["shownHeight"])
        if not all(shown) or shown == (size["width"], size["height"]):
            return
        name = f"The panel {size['name']}{where}"
        if any(known.startswith(f"{name},") for known in self._found.pictures):
            name += f" ({len(self._found.pictures)})"
        # A frame's own scroller has no box, so the frame is what is brought into view.
        outer, holder = frame, panel
        if size["isRoot"] and frame.parent_frame:
            outer, holder = frame.parent_frame, await frame.frame_element()
        whole = size["box"][2:]
        room = [min(pair) for pair in zip(whole, await self._room(outer, holder), strict=True)]
        parts = _strides(whole, room)
        for number, (x, y) in enumerate(parts, 1):
            if frame.parent_frame or not size["isRoot"]:
                await self._call(outer, "reveal", [holder, [x, y, *room]])
            async for left, top in self._scroll_through(frame, panel):
                if len(self._found.pictures) >= MAX_PICTURES:
                    self._found.unseen.append(f"{name} goes on beyond the limit of {MAX_PICTURES} pictures.")
                    return
                place = f"{top:,} px down" + (f" and {left:,} across" if left else "")
                place += f", part {number}" if len(parts) > 1 else ""
                await self._shoot(f"{name}, {place}", cut=await self._in_window(frame, panel), panel=name)

    async def _scroll_through(self, frame: Frame, panel: JSHandle) -> AsyncIterator[tuple[int, int]]:
        """Stop at each stride. It is measured anew every time, since scrolling may load more."""
        seen: set[tuple[int, int]] = set()
        while True:
            size = await self._call(frame, "measure", panel)
            stops = _strides((size["width"], size["height"]), (size["shownWidth"], size["shownHeight"]))
            if not (stop := next((each for each in stops if each not in seen), None)):
                return
            seen.add(stop)
            await self._scroll(frame, panel, stop)
            yield stop

    async def _room(self, frame: Frame, element: JSHandle) -> list[float]:
        """The width and height that can show of an element at once."""
        room: list[float] = await self._call(frame, "room", element)
        if frame.parent_frame:
            outer = await self._room(frame.parent_frame, await frame.frame_element())
            room = [min(pair) for pair in zip(room, outer, strict=True)]
        return room

    async def _in_window(self, frame: Frame, panel: JSHandle) -> Box:
        x, y, width, height = (await self._call(frame, "measure", panel))["box"]
        origin, window = await self._origin(frame), await self._origin(self._step.page.main_frame)
        return x + origin[0] - window[0], y + origin[1] - window[1], width, height

    async def _origin(self, frame: Frame) -> tuple[float, float]:
        """Where the frame's viewport begins in the whole page."""
        x, y = await self._step.page.evaluate("[visualViewport.pageLeft, visualViewport.pageTop]")
        box = await (await frame.frame_element()).bounding_box() if frame.parent_frame else None
        return (x + box["x"], y + box["y"]) if box else (x, y)

    async def _shoot(
        self, name: str, clip: FloatRect | None = None, cut: Box | None = None, panel: str = ""
    ) -> None:
        """Take a picture, and note the words that the page has at this moment.

        It is of the window, of a `clip` of the whole page, or `cut` out of the window. Panels are cut,
        because a clip resizes the window for a moment, and that can move what they show.
        """
        corner = (clip["x"], clip["y"]) if clip else await self._origin(self._step.page.main_frame)
        if cut:
            corner = (corner[0] + max(0, cut[0]), corner[1] + max(0, cut[1]))
        lines, masked, words, paints = {}, [], {}, []
        for number, frame in enumerate(self._tools):
            inventory, origin = json.loads(await self._call(frame, "inventory")), await self._origin(frame)
            x, y = origin[0] - corner[0], origin[1] - corner[1]
            masked += [_moved(box, x, y) for box in inventory["covers"]]
            paints += [(paint, _moved(box, x, y)) for paint, box in inventory["paints"]]
            self._found.hidden |= {f"{number}{path}": text for path, text in inventory["hidden"].items()}
            for item in inventory["items"]:
                path = f"{number}{item['path']}"
                self._found.items[path] = Item(item["kind"], item["text"], item.get("look", ""))
                if box := item.get("box"):
                    lines[path], words[path] = _moved(box, x, y), _moved(item.get("own", box), x, y)
        data = await self._still(clip)
        if data := await asyncio.to_thread(_cut_out, data, cut) if cut else data:
            self._found.pictures[name] = Picture(data, lines, masked, words, paints, panel)

    async def _still(self, clip: FloatRect | None) -> bytes:
        """Take screenshots until two agree, since a busy browser can return a frame that is half drawn."""
        data = await pixels(self._step, clip)
        for _ in range(_RETAKES):
            earlier, data = data, await pixels(self._step, clip)
            if data == earlier:
                break
        return data


def _moved(box: Sequence[float], x: float, y: float) -> Box:
    return box[0] + x, box[1] + y, box[2], box[3]


def _strides(whole: Sequence[float], shown: Sequence[float]) -> list[tuple[int, int]]:
    """The corners, row by row, from which windows of the size `shown` cover the `whole`."""

    def along(size: float, part: float) -> list[int]:
        last = max(0, math.floor(size - part))
        return [*range(0, last, max(1, math.ceil(part * _STRIDE))), last][: MAX_PICTURES + 1]

    return [(left, top) for top in along(whole[1], shown[1]) for left in along(whole[0], shown[0])]


def _cut_out(data: bytes, box: Box) -> bytes:
    """Crop a box out of an image. Return b"" if the box is outside it, as a closed drawer is."""
    x, y, width, height = box
    with Image.open(io.BytesIO(data)) as image:
        left, top = max(0, math.floor(x)), max(0, math.floor(y))
        right, bottom = min(image.width, math.ceil(x + width)), min(image.height, math.ceil(y + height))
        output = io.BytesIO()
        if left < right and top < bottom:
            image.crop((left, top, right, bottom)).save(output, "PNG", compress_level=1)
        return output.getvalue()
