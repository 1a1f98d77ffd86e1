"""What a walkthrough showed before and after a change, as it is stored and as the API gives it."""

from pydantic import BaseModel, Field

from executor.browser import Region


class Side(BaseModel):
    """One step's outcome on the base, or on the proposal."""

    image: str = Field("", description="The screenshot's name; empty if there is none.")
    width: int = 0
    height: int = 0
    error: str = ""


class Step(BaseModel):
    """One step on both sides. A side that never reached it is null."""

    title: str
    before: Side | None = None
    after: Side | None = None
    changed_ratio: float = Field(0, description="The share of pixels that differ.")
    regions: list[Region] = []

    @property
    def differs(self) -> bool:
        """Whether a reviewer would see a difference."""
        return not (self.before and self.after) or bool(self.regions) or self.before.error != self.after.error


class Report(BaseModel):
    """A whole walkthrough. An error at this level means that the app did not start on that side."""

    version: int = 1
    steps: list[Step] = []
    before_error: str = ""
    after_error: str = ""
    new_console_errors: list[str] = []
    images_removed: bool = Field(False, description="Clean-up has removed the screenshots.")

    @property
    def changed_steps(self) -> list[Step]:
        """The steps that differ."""
        return [step for step in self.steps if step.differs]

    @property
    def broken(self) -> bool:
        """Whether the proposal's app did not start, or failed a step that the base did not."""
        return bool(self.after_error) or any(
            step.after and step.after.error and not (step.before and step.before.error) for step in self.steps
        )
