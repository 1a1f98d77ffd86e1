"""Settings of a manager and of each session. Times are in milliseconds."""

import re
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from executor.browser.errors import BrowserError, Code
from executor.browser.hosts import HostPattern
from executor.browser.log import Level, LoggingConfig
from executor.browser.schema import Document, explain
from executor.browser.variables import check_name

DEFAULT_NAME_TEMPLATE = "{sessionId}_{timestamp}_{actionType}_{uuid}"
MAX_DOM_LENGTH = 5_000_000

_lower_case = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Engine = Annotated[Literal["chromium", "firefox", "webkit"], _lower_case]
DialogPolicy = Annotated[Literal["accept", "dismiss"], _lower_case]
Host = Annotated[str, Field(max_length=300), AfterValidator(lambda text: str(HostPattern.parse(text)))]
VariableName = Annotated[str, AfterValidator(check_name)]


def check_name_template(template: str) -> str:
    """Return `template` if it gives plain file names. Raise ValueError if not."""
    filled = re.sub(r"\{(sessionId|timestamp|actionType|uuid)\}", "x", template)
    if len(template) > 80 or not re.fullmatch(r"\w[\w.-]*", filled, re.ASCII):
        fields = "{sessionId}, {timestamp}, {actionType}, {uuid}"
        raise ValueError(f"use at most 80 letters, digits, _ . - and {fields}")
    return template


class CleanupConfig(Document):
    """When old screenshots are removed."""

    enabled: bool = True
    max_age: int = Field(86_400_000, ge=0, le=10**13)
    max_count: int = Field(100, ge=0, le=10**9)
    schedule: Literal["immediate", "daily", "weekly"] = "daily"

    @property
    def interval_seconds(self) -> int:
        """The time between two scheduled clean-ups."""
        return {"immediate": 0, "daily": 86_400, "weekly": 7 * 86_400}[self.schedule]


class ScreenshotConfig(Document):
    """How each step's screenshot is taken. With no `directory`, images are only returned."""

    enabled: bool = True
    directory: Path | None = Path("screenshots")
    format: Literal["png", "jpeg"] = "png"
    quality: int | None = Field(None, ge=0, le=100)
    full_page: bool = True
    max_height: int = Field(8000, ge=200, le=16_000)
    name_template: Annotated[str, AfterValidator(check_name_template)] = DEFAULT_NAME_TEMPLATE
    cleanup: CleanupConfig = CleanupConfig()

    @field_validator("format", mode="before")
    @classmethod
    def _usual_spellings(cls, value: object) -> object:
        return value.lower().replace("jpg", "jpeg") if isinstance(value, str) else value


class Viewport(Document):
    """The size of the browser's window, in CSS pixels."""

    width: int = Field(1280, ge=200, le=3840)
    height: int = Field(720, ge=200, le=2160)


PHONE_VIEWPORT = Viewport(width=390, height=844)


class Timeouts(Document):
    """How long a command may take, and may wait for an element, for images and fonts, and for a picture."""

    command: int = Field(30_000, ge=500, le=30_000)
    element: int = Field(5000, ge=0, le=30_000)
    resources: int = Field(3000, ge=0, le=30_000)
    screenshot: int = Field(10_000, ge=100, le=30_000)


class BasicAuth(Document):
    """For HTTP basic authentication. The password is written `${name}`, and is that secret."""

    username: str = Field(max_length=200)
    password: str = Field(pattern=r"^\$\{[^{}]+\}$")

    @property
    def secret(self) -> str:
        """The secret's name."""
        return self.password[2:-1]


class PageOptions(Document):
    """What a plan and an interactive session can both choose."""

    hosts: list[Host] = Field(default_factory=list, max_length=100)
    browser: Engine | None = None
    viewport: Viewport = Viewport()
    color_scheme: Literal["light", "dark"] = "light"
    screenshots: ScreenshotConfig = ScreenshotConfig()
    timeouts: Timeouts = Timeouts()
    dialogs: DialogPolicy = "dismiss"
    variables: dict[VariableName, str] = Field(default_factory=dict, max_length=1000)
    include_dom: bool = True
    max_dom_length: int = Field(MAX_DOM_LENGTH, ge=0, le=MAX_DOM_LENGTH)
    ignore_https_errors: bool = False
    video: bool = False
    trace: bool = False
    #: A small touch screen, and a mobile browser's user agent.
    phone: bool = False
    #: Whether EVALUATE is allowed.
    scripts: bool = False
    basic_auth: BasicAuth | None = None

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        usual = {"viewport": PHONE_VIEWPORT} if data.get("phone") else {}
        return usual | {key: value for key, value in data.items() if value is not None}

    def require_compatible(self, secrets: Collection[str], *, signed_in: bool) -> None:
        """Raise ValueError if these options cannot go together, or with those secrets or a saved login."""
        if self.scripts and (secrets or signed_in):
            raise ValueError("`scripts` cannot go with secrets or a saved login, which a script could read")
        if self.basic_auth and self.basic_auth.secret not in secrets:
            raise ValueError(f"basicAuth: {self.basic_auth.secret} is not one of the secrets")
        if self.phone and self.browser == "firefox":
            raise ValueError("Firefox cannot emulate a phone")

    def page_options(self) -> "PageOptions":
        """Return only these options. Where files are written is left to whoever runs the session."""
        options = {name: getattr(self, name) for name in PageOptions.model_fields}
        return PageOptions.model_validate(options | {"screenshots": self.screenshots.replace(directory=None)})

    def configure(self, **supplied: Any) -> "SessionConfig":
        """Return a session's configuration: these options, and any field of SessionConfig in `supplied`."""
        try:
            return SessionConfig.model_validate(dict(self.page_options()) | supplied)
        except ValidationError as error:
            raise BrowserError(Code.INVALID_CONFIG, explain(error)) from None

    @field_validator("hosts", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("browser", mode="before")
    @classmethod
    def _name_or_section(cls, value: object) -> object:
        return value.get("type") if isinstance(value, dict) else value


class SessionConfig(PageOptions):
    """One session. The fields added here come from whoever runs it, never from a plan."""

    secrets: dict[VariableName, str] = Field(default_factory=dict, repr=False, max_length=100)
    #: Variables that are hidden as typed passwords are. Unlike secrets, they may be ordinary words.
    passwords: dict[VariableName, str] = Field(default_factory=dict, repr=False)
    storage_state: dict[str, Any] | None = Field(None, repr=False)
    forbidden_hosts: list[Host] = Field(default_factory=list)
    sockets: dict[Host, str] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)
    #: Stop the pages' clock at this time, so that they can be surveyed and compared.
    steady_at: datetime | None = None

    @model_validator(mode="after")
    def _secrets_stay_secret(self) -> Self:
        self.require_compatible(self.secrets, signed_in=bool(self.storage_state))
        if (self.secrets or self.passwords) and (self.trace or self.video):
            raise ValueError("a session with secrets cannot record a trace or video, which would show them")
        if self.storage_state and self.trace:
            raise ValueError(
                "a session with a saved login cannot record a trace, which would hold its cookies"
            )
        for name, value in self.secrets.items():
            if name in self.variables:
                raise ValueError(f"{name} is both a variable and a secret")
            if not value.strip() or len(value) > 8192:
                raise ValueError(f"the secret {name} must have 1 to 8,192 characters")
        return self


class BrowserConfig(Document):
    """The default browser, and the limits on sessions."""

    type: Engine = "chromium"
    headless: bool = True
    #: Show only the first frame of animated images.
    still_images: bool = False
    session_ttl: int = Field(1_800_000, gt=0, validation_alias=AliasChoices("sessionTTL", "sessionTtl"))
    max_sessions: int = Field(10, gt=0)


class PerformanceConfig(Document):
    """`maxConcurrentOperations` limits the commands that run at once, over all sessions.

    The other three fields each accept only one value, since every reply has its duration and none is cached.
    """

    max_concurrent_operations: int = Field(1000, gt=0)
    cache_enabled: Literal[False] = False
    cache_ttl_ms: Literal[0] = Field(0, alias="cacheTTLMs")
    metrics_enabled: Literal[True] = True


class ExecutorConfig(Document):
    """A manager. `screenshots` and `timeouts` serve the sessions that do not set their own."""

    module_id: Literal["executor"] = "executor"
    version: str = "1.0.0"
    enabled: bool = True
    browser: BrowserConfig = BrowserConfig()
    screenshots: ScreenshotConfig = ScreenshotConfig()
    timeouts: Timeouts = Timeouts()
    logging: LoggingConfig | None = None
    performance: PerformanceConfig = PerformanceConfig()
    #: Short for `logging.level`.
    log_level: Level = "INFO"
    commands_per_second: float = Field(100, gt=0)
