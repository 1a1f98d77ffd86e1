"""What comes of a challenge. All text is fit to store, but secrets in it are not masked."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from executor.text import counted

#: Only "finished" means that the challenger's claims were tried. After any other there is no finding.
Ending = Literal["finished", "not_run", "failed", "timed_out", "no_answer", "edited", "cancelled"]

#: Why a claim can be dropped. Each ends the sentence "It was dropped because ...".
DROP_REASONS = {
    "malformed": "it lacks a claim or the path of a test",
    "too_many": "it is past the limit on claims",
    "duplicate": "another claim has the same test",
    "bad_file": "its test is not a new, plain test file",
    "inspects": "its test reads the source text or git's state",
    "always_fails": "its test fails whatever the project's code does",
    "not_run": "no check ran its test",
    "passes": "its test passes with the change",
    "cannot_load": "its test cannot be loaded",
    "hangs": "its test does not finish",
    "flaky": "its test is flaky",
    "touches": "its test writes to other files of the project",
    "own_error": "its test fails neither on an assertion nor in the project's code",
    "no_quote": "its test also fails without the change, and it does not quote the request",
}


@dataclass(frozen=True)
class Finding:
    """A claim that we reproduced."""

    claim: str
    kind: Literal["regression", "not_done"]
    #: The test file's path, and its text.
    test: str
    source: str
    #: What the test printed with the change, and without it.
    output: str = ""
    output_before: str = ""
    #: Words that are in the request. A regression needs none.
    quote: str = ""
    #: The check that ran it, and the file's tests that show the fault. With no names, the whole file counts.
    check: str = ""
    names: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Dropped:
    """A claim that did not hold. `reason` is a key of DROP_REASONS."""

    claim: str
    test: str
    reason: str
    detail: str = ""

    @property
    def why(self) -> str:
        """The reason in words, to follow "because"."""
        return DROP_REASONS[self.reason] + (f" ({self.detail})" if self.detail else "")


@dataclass(frozen=True)
class Challenge:
    """One run of the challenger."""

    ending: Ending
    findings: list[Finding] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    #: Unless it finished: what happened, as a sentence.
    problem: str = ""
    cost_usd: float = 0
    #: What else a reviewer should know, such as a host that the agent was stopped from reaching.
    notes: list[str] = field(default_factory=list)
    prompt: str = ""
    answer: str = ""

    @property
    def dropped_counts(self) -> dict[str, int]:
        """How many claims were dropped for each reason."""
        return dict(Counter(each.reason for each in self.dropped))

    @property
    def summary(self) -> str:
        """What happened, in a few sentences."""
        if self.ending != "finished":
            return self.problem
        claims = len(self.findings) + len(self.dropped)
        said = [f"The challenger made {counted(claims, 'claim') if claims else 'no claim'}."]
        said += [f"{len(self.findings)} reproduced."] if self.findings else []
        said += [f"{count} dropped: {DROP_REASONS[why]}." for why, count in self.dropped_counts.items()]
        said += [] if self.findings else ["That does not show that the change is correct."]
        return " ".join(said)


@dataclass(frozen=True)
class Rerun:
    """A finding's test on a later revision. Only "passes" closes the finding."""

    state: Literal["passes", "fails", "unknown"]
    output: str = ""
    #: If unknown: why, as a sentence.
    problem: str = ""
