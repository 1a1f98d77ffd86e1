"""System checks of the browser and screenshot settings."""

from typing import Any

from django.conf import settings
from django.core import checks
from pydantic import ValidationError

from ricefactor.screenshots.conf import ScreenshotSettings
from ricefactor.sessions.conf import BrowserSettings


@checks.register("ricefactor")
def check_settings(**_: Any) -> list[checks.CheckMessage]:
    """Name each variable that has a bad value, and warn of a limit that one worker could not reach."""
    try:
        ScreenshotSettings.load()
        limit = BrowserSettings.load().browser_max_sessions
    except ValidationError as error:
        hint = "Correct or unset it; docs/deploying.md lists the settings."
        return [
            checks.Error(
                f"RICEFACTOR_{str(fault['loc'][0]).upper()}: {fault['msg']}", hint, id="sessions.E001"
            )
            for fault in error.errors()
        ]
    if not settings.REDIS_URL and limit > settings.RICEFACTOR_CONCURRENCY["browser"]:
        message = "RICEFACTOR_BROWSER_MAX_SESSIONS is more than the worker can hold."
        return [
            checks.Warning(message, f"Set RICEFACTOR_BROWSER_CONCURRENCY to {limit}.", id="sessions.W001")
        ]
    return []
