"""Assertions and waits. Each keeps looking until its timeout, since pages change after they load."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable

from playwright.async_api import Error

from executor.browser.diff import compare
from executor.browser.elements import explained, locate, locate_in, mark, shown_frames, without_code_parts
from executor.browser.errors import BrowserError, Code, headline
from executor.browser.navigation import settle
from executor.browser.results import Screenshot
from executor.browser.scripts import script
from executor.browser.step import StepContext
from executor.browser.wording import DEFAULT_THRESHOLD

_POLL_SECONDS = 0.05
_DOCUMENT_GONE = re.compile(r"context was destroyed|Cannot find context|navigat|no such (frame|handle)", re.I)


async def assert_text(step: StepContext) -> None:
    """The element, or the page, shows the text. Runs of white space count as one space."""
    locator, expected = await locate(step), " ".join(step.expand(step.given.text).split())
    scope = f"'{step.expand(step.given.selector)}'" if step.given.selector else "the page"

    def matches(text: str) -> bool:
        text = " ".join(text.split())
        return expected == text or (expected in text and not step.given.exact)

    async def mismatch() -> str | None:
        if not await locator.count():
            return f"Expected {scope} to show '{expected}', but there is no such element"
        shown = step.given.selector is None or await locator.is_visible()
        actual = " ".join((await locator.evaluate(script("value"))).split()) if shown else ""
        if matches(actual):
            return None
        for frame in [] if step.given.selector else await shown_frames(step):
            with contextlib.suppress(Error):
                if matches(await frame.evaluate(f"({script('value')})(document.documentElement)")):
                    return None
        actual = step.session.redactor.excerpt(await without_code_parts(step, locator, actual), 300)
        return f"Expected {scope} to show '{expected}', but it shows '{actual}'"

    async with explained(step, locator):
        await _until(step, mismatch)
    await _mark_if_present(step)


async def assert_url(step: StepContext) -> None:
    """The tab's address contains the text, or with `exact` equals it."""
    expected = step.expand(step.given.url)

    async def mismatch() -> str | None:
        actual = step.page.url
        if expected == actual or (expected in actual and not step.given.exact):
            return None
        verb = "be" if step.given.exact else "contain"
        return f"Expected the address to {verb} {expected}, but it is {actual}"

    await _until(step, mismatch)


async def assert_visible(step: StepContext) -> None:
    """Some match of the selector is visible."""
    await _visibility(step, visible=True)


async def assert_hidden(step: StepContext) -> None:
    """No match of the selector is visible."""
    await _visibility(step, visible=False)


async def assert_screenshot(step: StepContext) -> None:
    """Wait for the page to settle. `match_baseline` then compares the step's own screenshot."""
    await settle(step)


async def _visibility(step: StepContext, *, visible: bool) -> None:
    """Text is also sought in frames. Other selectors mean one document, as they do in CSS."""
    locator, selector = await locate(step), step.expand(step.given.selector).strip()

    async def mismatch() -> str | None:
        frames = await shown_frames(step) if selector.startswith("text=") else []
        places = [locator, *(locate_in(frame, selector) for frame in frames)]
        if any([await place.filter(visible=True).count() for place in places]) == visible:
            return None
        return f"Expected '{step.expand(step.given.selector)}' to be {'visible' if visible else 'hidden'}"

    async with explained(step, locator):
        await _until(step, mismatch)
    if visible:
        await _mark_if_present(step)


async def wait(step: StepContext) -> None:
    """Wait for a time, an address, a text or an element: for each one that is given."""
    if step.given.duration:
        await step.session.pause(step.given.duration / 1000)
    if step.given.url is not None:
        await assert_url(step)
    if step.given.text is not None:
        await assert_text(step)
    elif step.given.selector:
        await assert_visible(step)


async def match_baseline(step: StepContext, shot: Screenshot | None) -> None:
    """The step's screenshot differs from its baseline in no more than the allowed share of pixels."""
    if shot is None:
        raise BrowserError(Code.SCREENSHOT_FAILED, "There is no screenshot to compare with the baseline")
    session, name = step.session, step.expand(step.given.baseline)
    load = session.hooks.load_baseline or (session.folder.baseline if session.folder else None)
    baseline = await asyncio.to_thread(load, name) if load else None
    if baseline is None:
        raise BrowserError(Code.BASELINE_NOT_FOUND, f"There is no baseline named '{name}'", baseline=name)
    threshold = DEFAULT_THRESHOLD if step.given.threshold is None else step.given.threshold
    difference = await asyncio.to_thread(compare, baseline, shot.data)
    step.metadata["diff"] = {"baseline": name, "threshold": threshold, **difference.to_json()}
    if difference.ratio > threshold:
        message = f"{difference.ratio:.2%} of the page differs from '{name}'; {threshold:.2%} is allowed"
        raise BrowserError(Code.ASSERTION_FAILED, message, baseline=name, ratio=difference.ratio)
    if difference.ratio:
        places = "; ".join(f"{each.x}, {each.y}" for each in difference.regions[:5])
        session.events.warn(
            f"The page differs from '{name}' at {places}, by less than the threshold. "
            "A changed word or price can be that small: check it with ASSERT_TEXT, or set threshold to 0"
        )


async def _until(step: StepContext, mismatch: Callable[[], Awaitable[str | None]]) -> None:
    clock = asyncio.get_running_loop().time
    end = clock() + step.patience_ms() / 1000
    while True:
        try:
            problem = await mismatch()
        except Error as error:
            if not _DOCUMENT_GONE.search(headline(error)):
                raise
            problem = "The page kept navigating"
        if problem is None:
            return
        if clock() >= end:
            raise BrowserError(Code.ASSERTION_FAILED, problem)
        await step.session.pause(_POLL_SECONDS)


async def _mark_if_present(step: StepContext) -> None:
    if step.given.selector:
        with contextlib.suppress(Error):
            if await (locator := (await locate(step)).first).count():
                await mark(step, locator)
