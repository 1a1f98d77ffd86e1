"""What came of the faults that were planted for a check, as it is stored and as the API gives it."""

from pydantic import BaseModel, Field


class Survivor(BaseModel):
    """A fault with which every check that covers its line still passed."""

    path: str
    line: int = Field(description="As in the diff.")
    before: str
    after: str = Field(description="Empty if the fault removes `before`.")

    @property
    def change(self) -> str:
        """What the fault does, as the end of a sentence."""
        return f"is `{self.after}`" if self.after else "is removed"

    @property
    def sentence(self) -> str:
        """The note for its line."""
        return f"No test fails if `{self.before}` {self.change}"


class Mutants(BaseModel):
    """A check's planted faults. One that does not compile is in none of the counts."""

    caught: int = Field(default=0, description="How many made a test fail or hang.")
    survived: list[Survivor] = Field(default=[], description="Those that no test noticed.")
    not_tried: int = Field(default=0, description="How many have no result.")
    reasons: dict[str, int] = Field(default={}, description="`not_tried`, by cause.")
    notes: list[str] = Field(default=[], description="What else to know, such as that coverage is missing.")
