"""Actions that give input to a page."""

import asyncio
import mimetypes
from dataclasses import replace

from playwright.async_api import Error, FilePayload, Position

from executor.browser.commands import Action
from executor.browser.config import Viewport
from executor.browser.elements import element, last_check, locate
from executor.browser.errors import BrowserError, Code
from executor.browser.fields import read_form
from executor.browser.scripts import script
from executor.browser.step import StepContext

_DRAG_STEPS = 8
_IN_DOCUMENT = "({x, y}) => ({x: x + scrollX, y: y + scrollY})"


async def click_element(step: StepContext) -> None:
    """Click an element's centre, a position in it, or a position in the window."""
    given, mouse, window = step.given, step.page.mouse, step.session.config.viewport
    position = None if given.x is None or given.y is None else Position(x=given.x, y=given.y)
    if position and not given.selector:
        if not (0 <= position["x"] < window.width and 0 <= position["y"] < window.height):
            size = f"{window.width} by {window.height}"
            raise BrowserError(Code.INVALID_COMMAND, f"The position is outside the window of {size}")
        step.target = {"x": 0, "y": 0, "width": 0, "height": 0} | await step.page.evaluate(
            _IN_DOCUMENT, position
        )
        await mouse.click(**position, button=given.button, click_count=given.click_count)
        return
    async with element(step) as found:
        await last_check(step, found, found.disabled, pointer=True)
        if found.centre and not position:
            await mouse.click(**found.centre, button=given.button, click_count=given.click_count)
        else:
            await found.locator.click(
                position=position, button=given.button, click_count=given.click_count, timeout=found.timeout
            )


async def drag(step: StepContext) -> None:
    """Drag one element onto another, in small moves, since pages tell a drag from a click by those."""
    destination = step.command.replace(parameters=step.given.replace(selector=step.given.to))
    async with element(replace(step, command=destination)) as target, element(step) as found:
        await last_check(step, found, target.hidden, pointer=True)
        await found.locator.drag_to(target.locator, steps=_DRAG_STEPS, timeout=found.timeout)


async def type_text(step: StepContext) -> None:
    """Type key by key, after an element's text or wherever the focus is."""
    if step.given.selector:
        async with element(step) as found:
            await last_check(step, found)
            await found.locator.focus(timeout=found.timeout)
            await found.locator.evaluate(script("caret"), timeout=found.timeout)
    text = step.expand(step.given.text)
    await _hide_if_password(step, text)
    await step.page.keyboard.type(text)


async def _hide_if_password(step: StepContext, text: str) -> None:
    """Hide what is about to be typed into a password field, although nobody declared it a secret."""
    form = await read_form(step.page)
    field = form.focused
    if step.metadata.get("passwordField") or not form.document or (field and field.is_secret):
        step.metadata["passwordField"] = True
        step.session.typed_passwords.note(step.given.text)
        adds = step.command.action is Action.TYPE_TEXT
        step.session.redactor.learn_typed([text, *(field.after_typing(text) if field and adds else ())])


async def resize(step: StepContext) -> None:
    """Change the size of the window, for every tab."""
    viewport = Viewport.model_validate({"width": step.given.width, "height": step.given.height})
    step.session.config = step.session.config.replace(viewport=viewport)
    await step.session.tabs.resize(viewport)
    step.metadata["viewport"] = viewport.to_json()


async def ask_person(step: StepContext) -> None:
    """Ask for a person to take over. This returns at once, and later commands wait."""
    session = step.session
    if not session.hooks.ask_person:
        raise BrowserError(Code.INVALID_COMMAND, "Nobody can be asked here: that takes a session on a server")
    await asyncio.to_thread(session.hooks.ask_person, session.redactor.text(step.expand(step.given.message)))
    step.metadata["waitingForPerson"] = True


async def input_text(step: StepContext) -> None:
    """Replace a field's text."""
    text = step.expand(step.given.text)
    async with element(step, select=bool(text)) as found:
        await last_check(step, found, found.hidden, found.disabled, found.read_only)
        if not found.selected:
            await found.locator.focus(timeout=found.timeout)
        await _hide_if_password(step, text)
        if found.selected:
            await step.page.keyboard.insert_text(text)
        else:
            await found.locator.fill(text, timeout=found.timeout)
        await step.page.keyboard.up("Control")  # As after a paste, which wakes a page that listens for keys.


async def press_key(step: StepContext) -> None:
    """Press a key or a chord such as Control+A, on an element or wherever the focus is."""
    key = step.expand(step.given.key)
    try:
        if step.given.selector:
            async with element(step) as found:
                await last_check(step, found)
                await found.locator.press(key, timeout=found.timeout)
        else:
            await step.page.keyboard.press(key)
    except Error as error:
        if "Unknown key" not in str(error):
            raise
        raise BrowserError(
            Code.INVALID_COMMAND, f"Unknown key '{key}': try Enter, Tab or Control+A"
        ) from None


async def hover(step: StepContext) -> None:
    """Move the pointer over an element."""
    async with element(step) as found:
        await last_check(step, found, found.hidden)
        await found.locator.hover(timeout=found.timeout)


async def select_option(step: StepContext) -> None:
    """Choose options by value or by label."""
    wanted = [step.given.value] if step.given.values is None else step.given.values
    choices = [step.expand(choice) for choice in wanted]
    async with element(step) as found:

        async def option_missing() -> str:
            return (
                "" if await found.locator.evaluate(script("offers"), choices) else "did not find some options"
            )

        await last_check(step, found, found.hidden, found.disabled, option_missing)
        await found.locator.select_option(choices, timeout=found.timeout)


async def check(step: StepContext) -> None:
    """Tick a checkbox or a radio button."""
    await _set_checked(step, checked=True)


async def uncheck(step: StepContext) -> None:
    """Untick a checkbox."""
    await _set_checked(step, checked=False)


async def _set_checked(step: StepContext, *, checked: bool) -> None:
    async with element(step) as found:
        if await found.locator.is_checked(timeout=found.timeout) != checked:
            await last_check(step, found, found.disabled, pointer=True)
            await found.locator.set_checked(checked, timeout=found.timeout)


async def upload_file(step: StepContext) -> None:
    """Give files to a file input, or to the chooser that a button opens."""
    files = [
        FilePayload(
            name=file.name,
            mimeType=file.mime_type or mimetypes.guess_type(file.name)[0] or "application/octet-stream",
            buffer=file.data,
        )
        for file in step.given.files or []
    ]
    async with element(step) as found:
        if await found.locator.evaluate("element => element.matches('input[type=file]')"):
            await last_check(step, found)
            await found.locator.set_input_files(files, timeout=found.timeout)
            return
        await last_check(step, found, found.disabled, pointer=True)
        async with step.page.expect_file_chooser(timeout=found.timeout) as chooser:
            await found.locator.click(timeout=found.timeout)
        await (await chooser.value).set_files(files, timeout=found.timeout)


async def scroll(step: StepContext) -> None:
    """Scroll the page or an element by x and y pixels, or bring an element into view."""
    offset = [step.given.x or 0, step.given.y or 0]
    if not step.given.selector:
        moved = await (await locate(step)).evaluate(script("scroll"), offset)
    else:
        async with element(step) as found:
            if step.given.x is None and step.given.y is None:
                await found.locator.scroll_into_view_if_needed(timeout=found.timeout)
                return
            moved = await found.locator.evaluate(script("scroll"), offset)
    if any(offset) and not moved:
        step.session.events.warn("Nothing scrolled: it is at its end already, or does not scroll")
