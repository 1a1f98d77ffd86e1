"""Actions that read a page, run a script in it, or keep a value."""

import json

from playwright.async_api import Error

from executor.browser.elements import element, without_code_parts
from executor.browser.errors import BrowserError, Code, headline
from executor.browser.passwords import names_secret
from executor.browser.scripts import script
from executor.browser.step import StepContext

MAX_VALUE_LENGTH = 100_000


async def save_variable(step: StepContext) -> None:
    """Keep an element's text, value or attribute. It is never expanded again."""
    name, attribute = step.given.variable_name or "", step.given.attribute
    async with element(step) as found:
        locator = found.locator
        value = await (locator.get_attribute(attribute) if attribute else locator.evaluate(script("value")))
        if value is None:
            raise BrowserError(Code.SELECTOR_NOT_FOUND, f"The element has no attribute '{attribute}'")
        value = await without_code_parts(step, locator, value)
        step.session.variables.set_literal(name, value)
        step.metadata["variable"] = {"name": name, "value": step.session.redactor.excerpt(value, 10_000)}


async def set_variable(step: StepContext) -> None:
    """Keep a value, whose own variables are expanded when it is used."""
    if names_secret(step.given.variable_name or ""):
        step.session.typed_passwords.note(step.given.value)
    step.session.variables.set(step.given.variable_name or "", step.given.value or "")


async def get_dom(step: StepContext) -> None:
    """Narrow the reply's DOM to one element. Every step reads the whole page anyway."""
    if step.given.selector:
        async with element(step) as found:
            html = await found.locator.evaluate("element => element.outerHTML")
            step.fragment = await without_code_parts(step, found.locator, html)


async def get_snapshot(step: StepContext) -> None:
    """Take the accessibility snapshot of one element. That of the page is taken with its DOM."""
    if step.given.selector:
        async with element(step) as found:
            snapshot = await found.locator.aria_snapshot(mode="ai", timeout=found.timeout)
            step.metadata["snapshot"] = await without_code_parts(step, found.locator, snapshot)


async def get_network(step: StepContext) -> None:
    """List the latest requests that have had an answer or have failed, oldest first."""
    part = step.expand(step.given.url)
    step.metadata["requests"] = [each for each in step.session.events.requests if part in each["url"]]


async def evaluate(step: StepContext) -> None:
    """Run a script. Variables are not expanded in it, since `${}` is JavaScript's own."""
    if not step.session.config.scripts:
        raise BrowserError(Code.INVALID_COMMAND, "EVALUATE needs a session approved with `scripts: true`")
    try:
        text = json.dumps(await step.page.evaluate(step.given.script or ""), default=str)
    except (Error, ValueError) as error:
        raise BrowserError(Code.COMMAND_FAILED, f"The script failed: {headline(error)}") from None
    if len(text) > MAX_VALUE_LENGTH:
        raise BrowserError(Code.COMMAND_FAILED, f"The script's result passes {MAX_VALUE_LENGTH:,} characters")
    step.metadata["value"] = json.loads(text, parse_constant=lambda _: None)
