"""What a run of checks found, in the one form that the agent loop reads."""

from dataclasses import dataclass, field

from executor.checks.junit import having
from executor.checks.junit_cases import CaseStatus
from executor.text import counted, name_some
from recipes.agents.prompts import fenced
from recipes.report import CheckResult

_FAILURES_SHOWN = 15


@dataclass(frozen=True)
class CheckRun:
    """One run of the repository's checks or of the built-in ones. It has passed if `failed` is empty."""

    results: list[CheckResult] = field(default_factory=list)  # One for each check.
    outcomes: dict[str, CaseStatus] = field(default_factory=dict)  # By test.
    #: The output of each failed test, and of each failed check that names no test.
    failed: dict[str, str] = field(default_factory=dict)
    cause: str = ""  # A few words on the first failure.
    notes: list[str] = field(default_factory=list)  # For the reviewer.
    held_out: bool = False  # Whether the failures are those of held-out tests.
    #: Why the result could not be proposed, whatever the checks say.
    refusal: str = ""
    #: Why the checks did not have the dependencies that the work declares, if they did not.
    not_installed: str = ""

    @property
    def summary(self) -> str:
        """One line for a person."""
        if self.held_out:
            why = "the code special-cases those, or is incomplete, or a held-out test is wrong"
            return f"{self._held_out_count}: {why}"
        if self.failed:
            return f"{name_some(list(self.failed))} failed" + (f" ({self.cause})" if self.cause else "")
        if self.results:
            return ", ".join(
                f"{each.name} passed" if each.summary == "passed" else f"{each.name} ({each.summary})"
                for each in self.results
            )
        return f"{len(having(self.outcomes, 'passed'))} passed" if self.outcomes else "there are none"

    @property
    def details(self) -> str:
        """The failures in full. Those of held-out tests are only for their writer and for people."""
        shown = [f"`{name}`:\n\n{fenced(text)}" for name, text in list(self.failed.items())[:_FAILURES_SHOWN]]
        rest = len(self.failed) - len(shown)
        return "\n\n".join([*shown, *([f"{rest} more failed."] if rest else [])])

    @property
    def feedback(self) -> str:
        """What a fix round is told. Of held-out tests it learns only how many failed."""
        return f"{self._held_out_count}." if self.held_out else self.details

    @property
    def _held_out_count(self) -> str:
        return f"{counted(len(self.failed), 'held-out test')} failed, though the visible tests pass"
