"""Dialogs and drop-downs, which the person in control answers. Neither shows in the page's picture."""

from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import Dialog, ElementHandle, Frame, Page

from executor.browser.redaction import Redactor
from executor.browser.scripts import script
from executor.browser.variables import escape

#: The most options that are offered, and the most characters of each option and message.
MOST_OPTIONS, _LONGEST_TEXT = 2000, 2000
_FOCUSED = """() => {
  let element = document.activeElement;
  while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return element?.matches("select, iframe, frame") ? element : null;
}"""
_CORNER = """(frame) => {
  const box = frame.getBoundingClientRect(), style = getComputedStyle(frame);
  return [box.x + frame.clientLeft + parseFloat(style.paddingLeft),
          box.y + frame.clientTop + parseFloat(style.paddingTop)];
}"""


@dataclass(frozen=True)
class DropDown:
    """A `<select>` that was clicked. `place` holds the parameters by which a command finds it again."""

    element: ElementHandle
    options: list[dict[str, Any]]
    place: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Question:
    """An open dialog or drop-down. Its answer names `number`, so that a late one answers no other."""

    number: int
    source: Dialog | DropDown

    def shown(self, hidden: Redactor) -> dict[str, Any]:
        """Return it as viewers get it, without the secrets of `hidden`."""

        def text(words: str) -> str:
            return hidden.excerpt(words, _LONGEST_TEXT)

        if isinstance(source := self.source, Dialog):
            words = {"message": text(source.message), "text": text(source.default_value)}
            return {"number": self.number, "type": source.type, **words}
        options = [
            {"label": text(each["label"]), "selected": each["selected"]}
            for each in source.options[:MOST_OPTIONS]
        ]
        more = f"These are the first {MOST_OPTIONS:,} options." if len(source.options) > MOST_OPTIONS else ""
        return {"number": self.number, "type": "select", "message": more, "options": options}


async def drop_down_at(page: Page, x: float, y: float) -> DropDown | None:
    """Return the drop-down at a point of the window, in any frame, after giving it the focus."""
    frame, frames = page.main_frame, list[str]()
    while element := (await frame.evaluate_handle(script("control"), [x, y])).as_element():
        tag = await element.evaluate("element => element.localName")
        selector = await frame.evaluate(script("pointed"), [x, y]) or await _by_position(frame, tag, element)
        if tag == "select":
            place = {"selector": selector, **({"frame": " >> ".join(frames)} if frames else {})}
            options = await element.evaluate(script("options"))
            return DropDown(element, options, {name: escape(value) for name, value in place.items()})
        if not (inner := await element.content_frame()):
            break
        left, top = await element.evaluate(_CORNER)
        frame, frames, x, y = inner, [*frames, selector], x - left, y - top
    return None


async def focused_drop_down(page: Page) -> DropDown | None:
    """Return the drop-down that has the focus, in any frame."""
    frame: Frame | None = page.main_frame
    while frame and (element := (await frame.evaluate_handle(_FOCUSED)).as_element()):
        if not (frame := await element.content_frame()) and (box := await element.bounding_box()):
            return await drop_down_at(page, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return None


async def _by_position(frame: Frame, tag: str, element: ElementHandle) -> str:
    index = await frame.locator(tag).evaluate_all("(all, one) => all.indexOf(one)", element)
    return f"{tag} >> nth={index}"
