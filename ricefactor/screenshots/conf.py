"""Screenshot settings, from the environment; docs/deploying.md lists them."""

import os
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field

from executor.browser import DEFAULT_NAME_TEMPLATE, CleanupConfig, check_name_template


class EnvironmentSettings(BaseModel):
    """Settings whose fields are read from the variables RICEFACTOR_<FIELD>."""

    @classmethod
    def load(cls) -> Self:
        """The settings as they are now. Raises pydantic's ValidationError for a bad value."""
        found = {name: os.environ.get(f"RICEFACTOR_{name.upper()}") for name in cls.model_fields}
        return cls.model_validate({name: value for name, value in found.items() if value})


class ScreenshotSettings(EnvironmentSettings):
    """How screenshots are named, read and removed."""

    screenshot_cleanup: Literal["immediate", "daily", "weekly", "off"] = "daily"
    screenshot_max_age_hours: float = Field(24, ge=0, le=1_000_000)
    screenshot_max_count: int = Field(100, ge=0, le=10**9)
    screenshot_name_template: Annotated[str, AfterValidator(check_name_template)] = DEFAULT_NAME_TEMPLATE
    ocr: bool = True

    @property
    def cleanup(self) -> CleanupConfig:
        """The clean-up policy."""
        schedule = self.screenshot_cleanup
        return CleanupConfig(
            enabled=schedule != "off",
            max_age=int(self.screenshot_max_age_hours * 3_600_000),
            max_count=self.screenshot_max_count,
            schedule="daily" if schedule == "off" else schedule,
        )
