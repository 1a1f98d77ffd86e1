"""Commands made of commands: IF, BATCH and PARALLEL. They share their command's time limit."""

import asyncio

from executor.browser.commands import Action, Command
from executor.browser.errors import BrowserError, Code
from executor.browser.events import KINDS
from executor.browser.processor import HANDLERS, action_deadline, as_browser_error, run_step
from executor.browser.reply import bare_result, replayable
from executor.browser.results import CommandResponse, StepResult
from executor.browser.session import Session
from executor.browser.step import StepContext
from executor.browser.tabs import Tab
from executor.browser.wording import describe

# The metadata of each inner step that the reply to the whole command repeats.
_KEPT = ("url", "variable", "value", "requests")


async def run_command(
    session: Session, command: Command, deadline: float, tab: Tab | None = None
) -> StepResult:
    """Run any command. A failure is part of the result, and is never raised."""
    if command.action in HANDLERS:
        return await run_step(session, command, deadline, tab)
    clock, given = asyncio.get_running_loop().time, command.parameters
    started, facts = clock(), {}
    for warning in [*command.warnings, *(given.condition.warnings if given.condition else ())]:
        session.events.warn(warning)
    try:
        if given.tab is not None:
            tab = await session.tabs.get(given.tab)
        steps = given.steps or []
        if command.action is Action.IF and given.condition:
            facts["condition"] = holds = await _holds(session, given.condition, deadline, tab)
            session.log.write("INFO", f"{describe(command)}: {'yes' if holds else 'no'}")
            steps = (given.then if holds else given.otherwise) or []
        if command.action is Action.PARALLEL:
            results = await _in_parallel(session, steps, deadline)
        else:
            results = await _in_order(session, steps or [Command(action=Action.GET_DOM)], deadline, tab)
    except Exception as error:
        return bare_result(session, command, as_browser_error(session, error))
    parts = tuple(step for result in results for step in result.steps)
    response = _summary(session, command, parts, round(1000 * (clock() - started)))
    response.metadata |= facts
    last = _representative_step(parts)
    return StepResult(replayable(session, command), response, last.screenshot, last.dom, parts)


async def _holds(session: Session, condition: Command, deadline: float, tab: Tab | None) -> bool:
    """Evaluate an IF's condition on the page as it is now, unless the condition has its own timeout."""
    given = condition.parameters
    condition = condition.replace(parameters=given.replace(timeout=given.timeout or 0))
    try:
        async with asyncio.timeout_at(deadline):
            if tab is None or given.tab is not None:
                tab = await session.tabs.get(given.tab)
            await HANDLERS[condition.action](
                StepContext(session, condition, tab, action_deadline(session, deadline))
            )
    except BrowserError as error:
        if error.code is Code.ASSERTION_FAILED:
            return False
        raise
    return True


async def _in_order(
    session: Session, steps: list[Command], deadline: float, tab: Tab | None
) -> list[StepResult]:
    results: list[StepResult] = []
    for step in steps:
        if asyncio.get_running_loop().time() >= action_deadline(session, deadline):
            return [*results, bare_result(session, step, as_browser_error(session, TimeoutError()))]
        if results and session.hooks.before_step:
            try:
                await asyncio.to_thread(session.hooks.before_step)
            except BrowserError as refusal:
                return [*results, bare_result(session, step, refusal)]
        results.append(await run_command(session, step, deadline, tab))
        if not results[-1].response.success:
            break
        if step.action in (Action.NEW_TAB, Action.SWITCH_TAB) and tab:
            tab = session.tabs.active
    return results


async def _in_parallel(session: Session, steps: list[Command], deadline: float) -> list[StepResult]:
    named = [await session.tabs.get(step.parameters.tab) for step in steps if step.parameters.tab is not None]
    if len(set(named)) < len(named):
        raise BrowserError(Code.INVALID_COMMAND, "Two parallel steps name the same tab")
    tabs = [await session.tabs.open() if step.parameters.tab is None else None for step in steps]
    branches = (run_command(session, step, deadline, tab) for step, tab in zip(steps, tabs, strict=True))
    return list(await asyncio.gather(*branches))


def _representative_step(parts: tuple[StepResult, ...]) -> StepResult:
    """Return the step that represents the whole command: the first that failed, or else the last."""
    return next((part for part in parts if not part.response.success), parts[-1])


def _summary(
    session: Session, command: Command, parts: tuple[StepResult, ...], duration: int
) -> CommandResponse:
    last, given = _representative_step(parts).response, command.parameters
    events = {kind: [entry for part in parts for entry in part.response.metadata[kind]] for kind in KINDS}
    steps = [
        {
            "action": part.command.action.value,
            **part.response.model_dump(mode="json", exclude_none=True, exclude={"dom", "metadata"}),
            **{key: value for key, value in part.response.metadata.items() if key in _KEPT},
        }
        for part in parts
    ]
    tabs = session.redactor.data(session.tabs.listing())
    dom = "" if given.include_dom is False else last.dom[: given.max_dom_length]
    metadata = {**last.metadata, **events, "tabs": tabs, "steps": steps}
    if len(dom) < len(last.dom):
        metadata["dom"] = {**metadata["dom"], "truncated": True}
    return CommandResponse(
        success=last.success,
        dom=dom,
        screenshot_id=last.screenshot_id,
        duration=duration,
        error=last.error,
        metadata=metadata,
    )
