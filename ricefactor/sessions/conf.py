"""Browser settings, from the environment; docs/deploying.md lists them."""

from pydantic import Field

from executor.browser import Engine, Level
from ricefactor.screenshots.conf import EnvironmentSettings


class BrowserSettings(EnvironmentSettings):
    """The default browser, and the limits on sessions."""

    browser_engine: Engine = "chromium"
    browser_headless: bool = True
    browser_max_sessions: int = Field(10, ge=1, le=10_000)
    browser_idle_seconds: float = Field(1800, ge=0.1, le=10**8)
    browser_log_level: Level = "INFO"
