"""Looks at the page after an action: its DOM, its picture and, on request, its accessibility snapshot."""

import asyncio
import contextlib
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import Error

from executor.browser.capture import take_screenshot
from executor.browser.commands import Action
from executor.browser.config import MAX_DOM_LENGTH
from executor.browser.errors import BrowserError, Code, headline
from executor.browser.navigation import DOCUMENT_ID, settle
from executor.browser.results import Screenshot
from executor.browser.scripts import script
from executor.browser.step import StepContext

_IS_STALLED = f'stalled => {DOCUMENT_ID} === stalled && document.readyState !== "complete"'
_MAX_REREADS = 4
_MAX_REREADS_FOR_A_PICTURE = 8
_MAX_FAILED_READS = 15


@dataclass
class Observation:
    """What has been seen so far. It is filled in place, so that a timeout keeps what there is."""

    page: dict[str, Any] = field(default_factory=dict)
    screenshot: Screenshot | None = None
    screenshot_error: BrowserError | None = None


async def observe(step: StepContext, seen: Observation) -> None:
    """Fill `seen`. If the page navigates meanwhile it is read again; the action is never repeated."""
    step.tab.restless, navigations = False, step.tab.navigations
    try:
        await _read(step, seen)
    except Error as error:
        if step.tab.gone or "closed" in headline(error) or step.tab.navigations == navigations:
            raise
        step.tab.restless = True
        step.session.events.warn("The page navigates too fast to be read, so its scripts were stopped")
        async with step.tab.scripts_off():
            await _read(step, seen)


async def _read(step: StepContext, seen: Observation) -> None:
    for attempt in range(1, _MAX_FAILED_READS + 1):
        await settle(step)
        try:
            await _look(step, seen)
        except Error as error:
            if step.tab.gone or "closed" in headline(error) or attempt == _MAX_FAILED_READS:
                raise
            await asyncio.sleep(0.02)
            continue
        if attempt == 1 and seen.screenshot_error and await _stop_blocking_loads(step):
            continue
        if not step.tab.busy:
            return
        if attempt >= (_MAX_REREADS_FOR_A_PICTURE if seen.screenshot_error else _MAX_REREADS):
            step.tab.restless = True
            step.session.events.warn("The page keeps navigating; its DOM and screenshot may not match")
            return


async def _stop_blocking_loads(step: StepContext) -> bool:
    """Stop loading a page that a stalled stylesheet keeps from being drawn. Return whether that was done."""
    stalled = False
    with contextlib.suppress(Error):
        stalled = await step.page.evaluate(_IS_STALLED, step.tab.stalled_document)
    if stalled:
        await step.tab.stop_loading()
        step.session.events.warn("The page was not drawn, so what it was still loading was stopped")
    return stalled


async def _look(step: StepContext, seen: Observation) -> None:
    limit = MAX_DOM_LENGTH + step.session.redactor.reach
    reading = asyncio.ensure_future(step.page.evaluate(script("read"), limit))
    picturing = asyncio.create_task(_picture(step, seen, reading))
    try:
        seen.page = await reading
        await _unless_navigating(step, picturing)
    finally:
        picturing.cancel()
    whole_page = step.command.action is Action.GET_SNAPSHOT and not step.given.selector
    if whole_page or (step.given.snapshot and step.command.action is not Action.GET_SNAPSHOT):
        step.metadata["snapshot"] = await step.page.aria_snapshot(mode="ai")


async def _unless_navigating(step: StepContext, picturing: asyncio.Task[None]) -> None:
    """Wait for the capture, which Chromium never answers if the document is replaced under it."""
    navigations = step.tab.navigations
    while not picturing.done() and navigations == step.tab.navigations and not step.tab.gone:
        await asyncio.wait([picturing], timeout=0.25)
    if step.tab.gone:
        raise Error("The page has been closed")


async def _picture(step: StepContext, seen: Observation, reading: asyncio.Future[Any]) -> None:
    if not step.session.config.screenshots.enabled:
        return
    seen.screenshot = None
    seen.screenshot_error = BrowserError(Code.SCREENSHOT_FAILED, "The page could not be pictured in time")
    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(step.session.config.timeouts.screenshot / 1000):
                seen.screenshot = await take_screenshot(step, reading)
                seen.screenshot_error = None
    except Exception as error:  # Whatever went wrong with the picture, the action has happened.
        seen.screenshot_error = BrowserError(
            Code.SCREENSHOT_FAILED, f"The screenshot failed: {headline(error)}"
        )
