"""What came of the faults that were planted for a check, as it is stored and as the API gives it."""

from pydantic import BaseModel, Field

from executor.mutation import describe_fault


class Survivor(BaseModel):
    """A fault with which every check that covers its line still passed."""

    path: str
    line: int = Field(description="As in the diff.")
    before: str
    after: str = Field(description="Empty, or Python's `pass`, if the fault removes `before`.")

    @property
    def is_removal(self) -> bool:
        """Whether nothing takes the place of `before`."""
        return self.after in ("", "pass")

    @property
    def sentence(self) -> str:
        """The note for its line."""
        return f"No test fails if {describe_fault(self.before, self.after)}"


class Mutants(BaseModel):
    """A check's planted faults. One that does not compile is in none of the counts."""

    caught: int = Field(default=0, description="How many made a test fail or hang.")
    survived: list[Survivor] = Field(default=[], description="Those that no test noticed.")
    not_tried: int = Field(default=0, description="How many have no result.")
    reasons: dict[str, int] = Field(default={}, description="`not_tried`, by cause.")
    notes: list[str] = Field(default=[], description="What else to know, such as that coverage is missing.")
