"""What a detector reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One suspect place. `refuse` is false where honest code does the same, and a person should judge."""

    kind: str
    path: str
    line: int
    message: str
    refuse: bool = True
    #: Some honest tests look like this, so it counts against a suite only if all its tests do.
    doubtful: bool = False

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"
