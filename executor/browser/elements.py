"""Resolving a selector to exactly one element, or to an error that says why that failed."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from playwright.async_api import (
    Error,
    Frame,
    FrameLocator,
    Locator,
    Page,
    Position,
    TimeoutError as PlaywrightTimeout,
)

from executor.browser.errors import BrowserError, Code, headline
from executor.browser.masking import code_parts_in
from executor.browser.redaction import without_parts
from executor.browser.scripts import script
from executor.browser.step import StepContext

_PREFIX = re.compile(r"(ref|label|placeholder|testid)=(.+)", re.DOTALL)
_CHAIN = re.compile(r"\s+>>\s+")
_ARE_FRAMES = "elements => elements.map(one => one.matches('iframe, frame'))"
_SYNTAX_ERROR = re.compile(
    r"while parsing|Unknown engine|not a valid (selector|XPath)|Unknown attribute|Malformed selector"
    r"|InvalidSelectorError|not a legal expression|SyntaxError|Role must not be empty"
)
_OBSTACLES = {
    "intercepts pointer events": "another element covers it",
    "not visible": "it is not visible",
    "not enabled": "it is disabled",
    "not editable": "it is read-only",
    "not stable": "it keeps moving",
    "outside of the viewport": "it is outside the window",
    "did not find some options": "it has no such option",
}
# Plain CSS needs none of Playwright's selector engine, which takes 30 ms to load into each new document.
_INSPECT_CSS = """([selector, select]) => {
  let found;
  try { found = document.querySelectorAll(selector) } catch { return null }
  return found.length === 1 ? (%s)(found[0], select) : null
}"""
# However short the wait for an element, finding and using one that is there takes some time.
_LEAST_MS = 2000
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Element:
    """A step's element.

    One that is in view, enabled, uncovered and not animated has a `centre`, and input can go straight
    there. That spares Playwright's selector engine, and its two frames of watching for movement.
    """

    locator: Locator
    timeout: float
    centre: Position | None
    selected: bool

    async def disabled(self) -> str:
        """Return "not enabled" if the element is disabled, or else "". For `last_check`."""
        return "" if self.centre or await self.locator.is_enabled(timeout=self.timeout) else "not enabled"

    async def hidden(self) -> str:
        """Return "not visible" if the element is hidden, or else "". For `last_check`."""
        return "" if self.centre or await self.locator.is_visible() else "not visible"

    async def read_only(self) -> str:
        """Return "not editable" if the element is read-only, or else "". For `last_check`."""
        return "" if self.selected or await self.locator.is_editable(timeout=self.timeout) else "not editable"


async def locate(step: StepContext) -> Locator:
    """Return the locator for the step's selector, or for the whole document if it has none."""
    selector = step.expand(step.given.selector).strip() if step.given.selector else ":root"
    if selector.startswith("ref=") or not step.given.frame:
        return locate_in(step.page, selector)
    first, *rest = _CHAIN.split(step.expand(step.given.frame))
    frame = step.page.locator(first)
    for part in rest:  # `>>` leads into a frame, and from any other element to what it holds.
        is_frame = "nth=" not in part and all(await frame.evaluate_all(_ARE_FRAMES))
        frame = (frame.content_frame if is_frame else frame).locator(part)
    return locate_in(frame.content_frame, selector)


async def shown_frames(step: StepContext) -> list[Frame]:
    """The frames that a person can see within the step's `frame`, or else within the page, at any depth."""
    top: Frame | None = step.page.main_frame
    if step.given.frame:
        whole = step.command.replace(parameters=step.given.replace(selector=":root"))
        roots = await (await locate(replace(step, command=whole))).element_handles()
        top = await roots[0].owner_frame() if roots else None
    found, waiting = [], list(top.child_frames if top else ())
    while waiting:
        frame = waiting.pop(0)
        with contextlib.suppress(Error):  # It may go while we look.
            if frame.url and await (await frame.frame_element()).is_visible():
                found.append(frame)
                waiting += frame.child_frames
    return found


def locate_in(scope: Page | Frame | FrameLocator, selector: str) -> Locator:
    """Return the locator for a selector of any kind."""
    if not selector:
        raise BrowserError(Code.INVALID_SELECTOR, "The selector is empty")
    if not (prefixed := _PREFIX.fullmatch(selector)):
        return scope.locator(f"xpath={selector}" if selector.startswith("/") else selector)
    kind, value = prefixed.groups()
    quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
    value = value[1:-1] if quoted else value
    if kind == "label":
        return scope.get_by_label(value, exact=quoted)
    if kind == "placeholder":
        return scope.get_by_placeholder(value, exact=quoted)
    return scope.get_by_test_id(value) if kind == "testid" else scope.locator(f"aria-ref={value}")


@contextlib.asynccontextmanager
async def element(step: StepContext, *, select: bool = False) -> AsyncIterator[Element]:
    """Wait for the step's one element, and explain any failure to find or use it.

    With `select`, a plain text field that is ready is also focused, with its text selected.
    """
    locator, steadiness = await locate(step), step.session.steadiness
    async with explained(step, locator), steadiness.nudging() if steadiness else contextlib.nullcontext():
        # Only Chromium says at once that input has started a navigation; elsewhere Playwright must wait.
        direct = step.tab.devtools is not None
        state = await mark(step, locator, select=select and direct)
        timeout = min(max(step.patience_ms(), _LEAST_MS), step.remaining_ms())
        try:
            yield Element(locator, timeout, state["centre"] if direct else None, state["selected"])
        except PlaywrightTimeout as error:
            # Playwright also waits for the navigation that an action starts; that has its own limit.
            if "action done" not in str(error) and step.tab.arrived.is_set():
                raise


async def last_check(
    step: StepContext, found: Element, *conditions: Callable[[], Awaitable[str]], pointer: bool = False
) -> None:
    """Wait until the element can take the input, and then ask whether the session may still give it.

    Playwright would wait too, but it acts the moment it can, even if the session was stopped meanwhile.
    Each condition returns the obstacle that remains, in Playwright's words. `pointer` waits for the element
    to be visible, still and uncovered as well.
    """
    if not (before_step := step.session.hooks.before_step):
        return
    clock = asyncio.get_running_loop().time
    end = clock() + found.timeout / 1000
    for condition in conditions:
        while obstacle := await condition():
            if clock() >= end:
                raise Error(obstacle)
            await step.session.pause(_POLL_SECONDS)
    if pointer and not found.centre:
        given = step.given
        position = None if given.x is None or given.y is None else Position(x=given.x, y=given.y)
        await found.locator.hover(position=position, trial=True, timeout=found.timeout)
    await asyncio.to_thread(before_step)


@contextlib.asynccontextmanager
async def explained(step: StepContext, locator: Locator) -> AsyncIterator[None]:
    """Turn Playwright's complaints about an element into errors with a code."""
    try:
        yield
    except Error as error:
        problem = await _diagnose(step, locator, error)
        if problem is None:
            raise
        raise problem from error


async def mark(step: StepContext, locator: Locator, *, select: bool = False) -> dict[str, Any]:
    """Wait for the element, note where it is, and return what js/inspect.js says of it."""
    selector = step.expand(step.given.selector)
    state = None
    if not step.given.frame:
        with contextlib.suppress(Error):  # During a navigation; the locator below waits that out.
            state = await step.page.evaluate(_INSPECT_CSS % script("inspect"), [selector, select])
    if state is None:
        if not await locator.count():
            await locator.wait_for(state="attached", timeout=step.patience_ms())
        state = await locator.evaluate(script("inspect"), select, timeout=min(_LEAST_MS, step.remaining_ms()))
    if selector.startswith("ref="):
        await _keep_lasting_selector(step, locator)
    if state["password"]:
        step.metadata["passwordField"] = True
    step.target = state["box"]
    return dict(state)


async def without_code_parts(step: StepContext, locator: Locator, text: str) -> str:
    """Hide this element's part of a secret code that is split over several elements."""
    return without_parts(text, await code_parts_in(locator, step.session.redactor))


async def _keep_lasting_selector(step: StepContext, locator: Locator) -> None:
    with contextlib.suppress(Error):
        # Playwright can work out a selector for an element, but has no public way to spell it.
        selector = (await locator.normalize())._impl_obj._selector
        step.lasting_selector = step.session.redactor.text(selector)


async def _diagnose(step: StepContext, locator: Locator, error: Error) -> BrowserError | None:
    text, selector = str(error), step.expand(step.given.selector)
    if "strict mode violation" in text:
        return await _ambiguous(step, locator, selector)
    if _SYNTAX_ERROR.search(headline(error)):
        return BrowserError(Code.INVALID_SELECTOR, f"Selector '{selector}' is not valid", selector=selector)
    if step.tab.gone or "Unknown key" in text:
        return None
    if "aria-ref" in headline(error) or (isinstance(error, PlaywrightTimeout) and not await locator.count()):
        hint = "; references last until the next snapshot or page" if selector.startswith("ref=") else ""
        return BrowserError(
            Code.SELECTOR_NOT_FOUND, f"Selector '{selector}' not found{hint}", selector=selector
        )
    obstacles = sorted((text.rfind(sign), reason) for sign, reason in _OBSTACLES.items() if sign in text)
    reason = obstacles[-1][1] if obstacles else _complaint(error)
    return BrowserError(
        Code.ELEMENT_NOT_INTERACTABLE, f"Cannot use '{selector}': {reason}", selector=selector
    )


def _complaint(error: Error) -> str:
    return "it is not a text field" if "not an <input>" in str(error) else headline(error).rpartition(": ")[2]


async def _ambiguous(step: StepContext, locator: Locator, selector: str) -> BrowserError:
    found = await locator.evaluate_all(script("candidates"))
    redactor = step.session.redactor
    parts = await code_parts_in(locator, redactor)
    texts = [without_parts(redactor.excerpt(match["text"], 80), parts) for match in found["matches"]]
    matches = [
        {**match, "text": " ".join(text.split())} for match, text in zip(found["matches"], texts, strict=True)
    ]
    listing = "; ".join(f'{match["selector"]} ("{match["text"]}")' for match in matches)
    message = f"Selector '{selector}' matches {found['count']} elements: {listing}"
    return BrowserError(
        Code.SELECTOR_AMBIGUOUS, message, selector=selector, count=found["count"], matches=matches
    )
