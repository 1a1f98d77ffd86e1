"""What a check's tests showed about a change, as it is stored and as the API gives it."""

from pydantic import BaseModel, Field


class Tests(BaseModel):
    """What a check's JUnit report proves. Each name ends in the test's own."""

    ran: int = Field(0, description="How many tests ran with the change.")
    failed: list[str] = []
    messages: dict[str, str] = Field({}, description="What the first 100 of `failed` said.")
    failed_on_base: list[str] = Field([], description="Those of `failed` that fail without the change too.")
    proving: list[str] = Field([], description="They pass, and fail if only the change's tests are applied.")
    lost: list[str] = Field([], description="They ran on the base, and are now missing or skipped.")
    unloaded: dict[str, str] = Field({}, description="Those of `failed` that are files which did not load.")
    not_run: list[str] = Field([], description="They ran on the base, and this run did not get to them.")
    flaky: list[str] = Field([], description="They failed, and passed on a retry by us or by the runner.")
    compared: bool = Field(False, description="If false, an empty `proving` or `lost` means “not known”.")
