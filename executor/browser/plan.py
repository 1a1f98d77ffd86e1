"""The BrowserPlan: hosts and steps that a person can review before they run."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from executor.browser.commands import Action, Command
from executor.browser.config import PageOptions, SessionConfig, VariableName
from executor.browser.errors import BrowserError, Code
from executor.browser.hosts import HostPolicy
from executor.browser.schema import explain

MAX_STEPS = 1000


class BrowserPlan(PageOptions):
    """A plan names its secrets and its saved login; whoever runs it supplies their values."""

    steps: list[Command] = Field(min_length=1, max_length=MAX_STEPS)
    secrets: list[VariableName] = Field(default_factory=list)
    login: str | None = Field(None, min_length=1, max_length=100)
    title: str | None = None
    description: str | None = None

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if not self.hosts:
            raise ValueError("hosts: name at least one host that the plan may reach")
        if (self.secrets and (self.trace or self.video)) or (self.login and self.trace):
            raise ValueError("a trace would hold the plan's secrets or login, and a video would show secrets")
        self.require_compatible(self.secrets, signed_in=bool(self.login))
        if not self.scripts and any(
            step.action is Action.EVALUATE for top in self.steps for step in top.walk()
        ):
            raise ValueError("EVALUATE needs the option `scripts: true`")
        return self

    def session_config(self, secrets: Mapping[str, str] | None = None, **supplied: Any) -> SessionConfig:
        """Configure the plan's session. `supplied` sets or overrides any field of SessionConfig."""
        secrets = secrets or {}
        if missing := [name for name in self.secrets if name not in secrets]:
            raise BrowserError(Code.VARIABLE_NOT_FOUND, f"No value for the secret {', '.join(missing)}")
        return self.configure(secrets={name: secrets[name] for name in self.secrets}, **supplied)

    def unreachable_urls(self) -> list[str]:
        """Return the addresses that steps open although the plan's hosts do not cover them."""
        policy = HostPolicy(self.hosts)
        steps = (step for top in self.steps for step in top.walk())
        urls = [
            step.parameters.url or "" for step in steps if step.action in (Action.OPEN_PAGE, Action.NEW_TAB)
        ]
        return [url for url in urls if "://" in url and "${" not in url and not policy.allows_url(url)]


def parse_plan(payload: object) -> BrowserPlan:
    """Check a BrowserPlan's payload. Raise BrowserError, naming the field, if it is malformed."""
    try:
        return BrowserPlan.model_validate(payload)
    except ValidationError as error:
        raise BrowserError(Code.INVALID_PLAN, explain(error)) from None
