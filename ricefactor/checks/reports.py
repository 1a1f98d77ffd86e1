"""What a walkthrough showed about a change, as it is stored and as the API gives it."""

from typing import Literal

from pydantic import BaseModel, Field

from executor.browser import Region

Verdict = Literal["different", "same", "partial", "not_compared"]


class Side(BaseModel):
    """One step's outcome on the base, or on the proposal."""

    image: str = Field("", description="The screenshot's name; empty if there is none.")
    width: int = 0
    height: int = 0
    error: str = ""


class View(BaseModel):
    """One picture on both sides. A side without it is null."""

    name: str = Field("The page", description="What it shows: the page, a part of a long one, or a panel.")
    before: Side | None = None
    after: Side | None = None
    changed_ratio: float = Field(0, description="The share of pixels that differ.")
    regions: list[Region] = []


class Step(View):
    """One step on both sides, with the picture that tells most. A side that never reached it is null."""

    title: str
    variant: str = Field("", description="The viewport and colour scheme, if the plan has several.")
    more: list[View] = Field([], description="Up to five other pictures that differ.")
    changes: list[str] = Field([], description="What differs, in words.")
    unseen: list[str] = Field([], description="What could not be compared, and why.")
    ignored: list[str] = Field([], description="Text that changes by itself.")
    compared: bool = Field(True, description="False if neither side showed the app.")

    @property
    def differs(self) -> bool:
        """Whether a reviewer would see a difference."""
        if not (self.before and self.after):
            return True
        return bool(self.regions or self.changes) or bool(self.before.error) != bool(self.after.error)

    @property
    def views(self) -> list[View]:
        """Its pictures."""
        return [self, *self.more]


class Report(BaseModel):
    """A whole walkthrough. An error at this level means that the app did not start on that side."""

    #: Version 1 compared one picture a step, and let small differences pass.
    version: int = 1
    steps: list[Step] = []
    before_error: str = ""
    after_error: str = ""
    new_console_errors: list[str] = []
    new_failed_requests: list[str] = []
    new_violations: list[str] = Field([], description="Of accessibility, as axe-core finds them.")
    images_removed: bool = Field(False, description="Clean-up has removed the screenshots.")

    @property
    def changed_steps(self) -> list[Step]:
        """The steps that differ. With no base to compare with, none does."""
        return [step for step in self.steps if step.differs and not self.before_error]

    @property
    def broken(self) -> bool:
        """Whether the proposal's app did not start, or failed a step, where the base's did not."""
        return not self.before_error and (
            bool(self.after_error)
            or any(s.after and s.after.error and not (s.before and s.before.error) for s in self.steps)
        )

    @property
    def unseen(self) -> list[str]:
        """What could not be compared, and why."""
        if self.before_error:
            return [
                f"The app does not start {'on either side' if self.after_error else 'without the change'}."
            ]
        if self.version == 1 and self.steps:
            return ["This comparison let small differences pass. Run it again for a strict one."]
        return list(dict.fromkeys(reason for step in self.steps for reason in step.unseen))

    @property
    def ignored(self) -> list[str]:
        """The text that changes by itself."""
        return list(dict.fromkeys(text for step in self.steps for text in step.ignored))

    @property
    def verdict(self) -> Verdict:
        """It is `same` only if everything was seen and nothing differs."""
        if self.changed_steps or self.broken:
            return "different"
        if self.before_error or not any(step.compared for step in self.steps):
            return "not_compared"
        return "partial" if self.unseen else "same"

    @property
    def summary(self) -> str:
        """The verdict and its reason, in a sentence or two."""
        count = f"{len(self.changed_steps)} of {len(self.steps)} steps differ."
        return {
            "different": "The app does not start with the change." if self.after_error else count,
            "same": f"{count} Everything was seen.",
            "partial": f"{count} Not all was seen: {' '.join(self.unseen[:3])}",
            "not_compared": f"Not compared. {' '.join(self.unseen[:3])}",
        }[self.verdict]
