"""Runs one simple command: act once, read the page and reply, all before the deadline."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from executor.browser import assertions, interaction, navigation, reading
from executor.browser.commands import Action, Command
from executor.browser.errors import BrowserError, Code, headline
from executor.browser.observation import Observation, observe
from executor.browser.passwords import names_secret
from executor.browser.reply import bare_result, step_result
from executor.browser.results import Screenshot, StepResult
from executor.browser.session import Session
from executor.browser.step import StepContext
from executor.browser.tabs import Tab
from executor.browser.wording import describe

_MODULES = (navigation, interaction, reading, assertions)
#: Each plain action is carried out by the function of its name, in one of those modules.
HANDLERS: dict[Action, Callable[[StepContext], Awaitable[None]]] = {
    action: next(vars(module)[action.lower()] for module in _MODULES if action.lower() in vars(module))
    for action in Action
    if not action.holds_steps
}
# The actions that can open or close a tab as a side effect.
_OPENERS = (Action.CLICK_ELEMENT, Action.PRESS_KEY, Action.SELECT_OPTION)


def action_deadline(session: Session, deadline: float) -> float:
    """When an action must end, so that the page can still be read and pictured before `deadline`."""
    return deadline - min(3, session.config.timeouts.command / 4000)


async def run_step(session: Session, command: Command, deadline: float, tab: Tab | None = None) -> StepResult:
    """Run `command` in the tab it names, else in `tab`, else in the active one. Never raises."""
    clock = asyncio.get_running_loop().time
    started = clock()
    session.log.write("INFO", _log_line(command))
    for warning in command.warnings:
        session.events.warn(warning)
    try:
        async with asyncio.timeout_at(deadline):
            session.require_active()
            if tab is None or tab.page.is_closed() or command.parameters.tab is not None:
                tab = await session.tabs.get(command.parameters.tab)
    except Exception as error:
        result = bare_result(session, command, as_browser_error(session, error))
    else:
        result = await _run(StepContext(session, command, tab, action_deadline(session, deadline)), deadline)
    result.response.duration = round(1000 * (clock() - started))
    if failure := result.response.error:
        session.log.write("ERROR", f"{command.action} failed: {failure.message}")
    return result


async def picture(session: Session, action: Action, deadline: float) -> Screenshot:
    """Take a screenshot of the active tab, named after `action`. Raise BrowserError if that fails."""
    command, seen = Command.model_construct(action=action), Observation()
    step = StepContext(session, command, await session.tabs.get(), action_deadline(session, deadline))
    failure = await _attempt(step, _look(step, seen), deadline)
    await _save(session, seen)
    if seen.screenshot:
        return seen.screenshot
    raise failure or seen.screenshot_error or BrowserError(Code.SCREENSHOT_FAILED, "Screenshots are off")


def as_browser_error(session: Session, error: Exception) -> BrowserError:
    """Give any failure a code. A dead browser explains whatever else went wrong."""
    text = str(error)
    if session.status == "active" and ("Connection closed" in text or "handler is closed" in text):
        session.status = "crashed"
    if session.status == "crashed":
        return BrowserError(Code.BROWSER_CRASHED, "The browser crashed, and this session has ended")
    if session.status != "active":
        return BrowserError(Code.SESSION_NOT_FOUND, f"The session was {session.status} during the command")
    if isinstance(error, BrowserError):
        return error
    if isinstance(error, TimeoutError):
        seconds = session.config.timeouts.command / 1000
        return BrowserError(Code.COMMAND_TIMEOUT, f"The command did not finish within {seconds:g} seconds")
    failure = BrowserError(Code.COMMAND_FAILED, headline(error))
    failure.__cause__ = error
    return failure


async def _run(step: StepContext, deadline: float) -> StepResult:
    session, seen = step.session, Observation()
    tab, navigations, tabs_before = step.tab, step.tab.navigations, len(session.tabs.listing())
    if tab.camera:
        tab.camera.wake()
    # The action may overrun a little, so that its own, more telling, timeout comes first.
    failure = await _attempt(step, _act(step), (step.deadline + deadline) / 2)
    if session.status == "active":
        unseen = await _attempt(step, _look(step, seen), deadline)
        if unseen and unseen.code is Code.COMMAND_TIMEOUT and seen.page:
            unseen = None  # Only the picture is missing, which does not fail the action.
        failure = unseen if unseen and unseen.code is Code.BROWSER_CRASHED else failure or unseen
    session.events.dialog_answers.pop(tab.page, None)
    if not failure and step.command.action is Action.ASSERT_SCREENSHOT:
        failure = await _attempt(step, assertions.match_baseline(step, seen.screenshot), deadline)
    if len(session.tabs.listing()) > tabs_before and step.command.action in _OPENERS:
        session.events.warn("The page opened a new tab; SWITCH_TAB goes there")
    await _save(session, seen)
    return step_result(step, seen, failure, navigated=step.tab is not tab or tab.navigations != navigations)


async def _attempt(step: StepContext, work: Awaitable[None], deadline: float) -> BrowserError | None:
    try:
        async with asyncio.timeout_at(deadline):
            await work
    except Exception as error:
        if isinstance(error, TimeoutError):
            if not step.tab.arrived.is_set():
                error = BrowserError(Code.PAGE_LOAD_TIMEOUT, "The next page did not load in time")
            await step.tab.interrupt()
        elif "has been closed" in str(error):
            await asyncio.sleep(0.1)  # Whether a tab or the whole browser went is known a moment later.
        return as_browser_error(step.session, error)
    return None


async def _act(step: StepContext) -> None:
    given = step.given
    if given.dialog or given.prompt_text is not None:
        answer = None if given.prompt_text is None else step.expand(given.prompt_text)
        step.session.events.dialog_answers[step.page] = (given.dialog or "accept", answer)
    try:
        await HANDLERS[step.command.action](step)
    except Exception:
        step.session.require_active()
        # A click may well close its own tab, as in a sign-in pop-up.
        if not (step.command.action in _OPENERS and step.page.is_closed() and step.target):
            raise


async def _look(step: StepContext, seen: Observation) -> None:
    tabs = step.session.tabs
    if step.command.action in _OPENERS:
        await tabs.await_popups(after_input=True)
    try:
        if not step.tab.gone:
            await observe(step, seen)
    except Exception:
        if not step.tab.gone:
            raise
    if (lost := step.tab).gone:
        await lost.page.close()
        step.tab = await tabs.get()
        await observe(step, seen)
        if lost.crashed:
            raise BrowserError(Code.BROWSER_CRASHED, "The page crashed, and its tab was closed")
    await tabs.await_popups(after_input=False)
    if step.session.downloads:
        await step.session.downloads.finish()
    if step.session.video and step.tab is tabs.active:
        with contextlib.suppress(Exception):
            await step.session.video.follow(step.page)


async def _save(session: Session, seen: Observation) -> None:
    if session.folder and seen.screenshot:
        try:
            await asyncio.to_thread(session.folder.save, seen.screenshot)
        except OSError as error:
            seen.screenshot = None
            seen.screenshot_error = BrowserError(
                Code.SCREENSHOT_FAILED, f"The screenshot was not saved: {error}"
            )


def _log_line(command: Command) -> str:
    """Return the log line for a command. Typed text is left out, since it may be an undeclared password."""
    if command.action is Action.OPEN_PAGE:
        return f"Opening page: {command.parameters.url}"
    if command.action in (Action.INPUT_TEXT, Action.TYPE_TEXT):
        return f"Type into {command.parameters.selector or 'the page'}"
    if command.action is Action.SET_VARIABLE and names_secret(command.parameters.variable_name or ""):
        return f"Set {command.parameters.variable_name}"
    return describe(command)
