"""Actions on elements, and those that read a page or set a variable."""

import mimetypes

from playwright.async_api import Error, FilePayload

from executor.browser.elements import element
from executor.browser.errors import BrowserError, Code
from executor.browser.scripts import script
from executor.browser.step import Step

_SCROLL = "(target, [left, top]) => target.scrollBy({left, top, behavior: 'instant'})"


async def click(step: Step) -> None:
    """Click an element."""
    async with element(step) as found:
        if found.centre:
            await step.page.mouse.click(found.centre["x"], found.centre["y"])
        else:
            await found.locator.click(timeout=found.timeout)


async def input_text(step: Step) -> None:
    """Replace a field's text."""
    text = step.expand(step.given.text)
    async with element(step, select=bool(text)) as found:
        if found.selected:
            await step.page.keyboard.insert_text(text)
        else:
            await found.locator.fill(text, timeout=found.timeout)


async def press_key(step: Step) -> None:
    """Press a key or a chord such as Control+A, on an element or wherever the focus is."""
    key = step.expand(step.given.key)
    try:
        if step.given.selector:
            async with element(step) as found:
                await found.locator.press(key, timeout=found.timeout)
        else:
            await step.page.keyboard.press(key)
    except Error as error:
        if "Unknown key" not in str(error):
            raise
        raise BrowserError(
            Code.INVALID_COMMAND, f"Unknown key '{key}': try Enter, Tab or Control+A"
        ) from None


async def hover(step: Step) -> None:
    """Move the pointer over an element."""
    async with element(step) as found:
        await found.locator.hover(timeout=found.timeout)


async def select_option(step: Step) -> None:
    """Choose options by value or by label."""
    wanted = [step.given.value] if step.given.values is None else step.given.values
    choices = [step.expand(choice) for choice in wanted]
    async with element(step) as found:
        await found.locator.select_option(choices, timeout=found.timeout)


async def set_checked(step: Step, *, checked: bool) -> None:
    """Bring a checkbox or radio button into a state."""
    async with element(step) as found:
        await found.locator.set_checked(checked, timeout=found.timeout)


async def upload_file(step: Step) -> None:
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
            await found.locator.set_input_files(files, timeout=found.timeout)
            return
        async with step.page.expect_file_chooser(timeout=found.timeout) as chooser:
            await found.locator.click(timeout=found.timeout)
        await (await chooser.value).set_files(files, timeout=found.timeout)


async def scroll(step: Step) -> None:
    """Scroll the page or an element by x and y pixels, or bring an element into view."""
    offset = [step.given.x or 0, step.given.y or 0]
    if not step.given.selector:
        await step.page.evaluate(f"offset => ({_SCROLL})(window, offset)", offset)
        return
    async with element(step) as found:
        if step.given.x is None and step.given.y is None:
            await found.locator.scroll_into_view_if_needed(timeout=found.timeout)
        else:
            await found.locator.evaluate(_SCROLL, offset)


async def save_variable(step: Step) -> None:
    """Keep an element's text, value or attribute. It is never expanded again."""
    name, attribute = step.given.variable_name or "", step.given.attribute
    async with element(step) as found:
        locator = found.locator
        value = await (locator.get_attribute(attribute) if attribute else locator.evaluate(script("value")))
        if value is None:
            raise BrowserError(Code.SELECTOR_NOT_FOUND, f"The element has no attribute '{attribute}'")
        step.session.variables.set_literal(name, value)
        step.metadata["variable"] = {"name": name, "value": step.session.redactor.excerpt(value, 10_000)}


async def set_variable(step: Step) -> None:
    """Keep a value, whose own variables are expanded when it is used."""
    step.session.variables.set(step.given.variable_name or "", step.given.value or "")


async def get_dom(step: Step) -> None:
    """Narrow the reply's DOM to one element. Every step reads the whole page anyway."""
    if step.given.selector:
        async with element(step) as found:
            step.fragment = await found.locator.evaluate("element => element.outerHTML")


async def get_snapshot(step: Step) -> None:
    """Take the accessibility snapshot of one element. That of the page is taken with its DOM."""
    if step.given.selector:
        async with element(step) as found:
            step.metadata["snapshot"] = await found.locator.aria_snapshot(mode="ai", timeout=found.timeout)
