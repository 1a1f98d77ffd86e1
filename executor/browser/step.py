"""One plain command while it runs: its tab, its clock, and what it wants to add to the reply."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import Page

from executor.browser.commands import Command, Parameters
from executor.browser.session import Session
from executor.browser.tabs import Tab


@dataclass
class StepContext:
    """What every action receives. `deadline` is on the event loop's clock."""

    session: Session
    command: Command
    tab: Tab
    deadline: float
    metadata: dict[str, Any] = field(default_factory=dict)
    target: dict[str, float] | None = None
    """Where the element was when it was acted on, in document coordinates."""
    lasting_selector: str | None = None
    """A selector that can be replayed, in place of a snapshot's reference."""
    fragment: str | None = None
    """The part of the DOM that the reply should hold, in place of all of it."""

    @property
    def page(self) -> Page:
        """The page that the step works on."""
        return self.tab.page

    @property
    def given(self) -> Parameters:
        """The command's parameters, with their variables unexpanded."""
        return self.command.parameters

    def expand(self, template: str | None) -> str:
        """Replace the variables in a parameter."""
        text = self.session.variables.expand(template or "")
        if template and text != template:
            self.session.log.write("DEBUG", f"Interpolating: {template} -> {text}")
        return text

    def remaining_ms(self) -> float:
        """The time left. It is never 0, which Playwright reads as no limit."""
        return max(1.0, 1000 * (self.deadline - asyncio.get_running_loop().time()))

    def patience_ms(self) -> float:
        """How long to wait for an element or a condition."""
        wanted = self.session.config.timeouts.element if self.given.timeout is None else self.given.timeout
        return max(1.0, min(wanted, self.remaining_ms()))
