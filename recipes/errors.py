"""The ways in which reading or building a recipe stops."""

from pathlib import Path


class RecipeError(Exception):
    """The recipes or their settings cannot be used. The message says where and why."""

    @classmethod
    def at(cls, path: Path, line: int, problem: str) -> "RecipeError":
        """An error that names the file and the line, as compilers do."""
        return cls(f"{path}:{line}: {problem}")


class RefusedError(Exception):
    """The agents' work was judged and is not good enough. The next build starts the recipe afresh."""


class FixableError(RefusedError):
    """The work is refused for something that its agent can fix. It is kept for a fix round, or for Resume."""


class BreachError(RefusedError):
    """An agent broke a rule of its role, or gave up. Asking it again would not be a repair."""


class WriteLimitError(BreachError):
    """An agent wrote where its role may not. That step is lost, and Resume goes on from the one before."""


class InterruptedBuildError(Exception):
    """Work stopped through no fault of its own (an outage, a limit, a cancel) and can be resumed."""
