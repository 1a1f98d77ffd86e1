"""The challenger's calls, its findings, and what they come to for each revision."""

from typing import TYPE_CHECKING

from django.db import models

from executor.text import counted
from ricefactor.accounts.models import User
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.models import Build
from ricefactor.checks.models import Trial

if TYPE_CHECKING:
    from recipes.challenges import Finding

#: The error code of a challenge for which the agent was not called.
NOT_ASKED = "NOT_ASKED"
#: The error code of a challenge whose agent gave nothing that could be tried.
NO_ANSWER = "CHALLENGER_FAILED"


class OfAChange(models.Model):
    """A row about a proposal, or about a task's work that has yet to be proposed."""

    artifact = models.ForeignKey(Artifact, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    build = models.ForeignKey(Build, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    digest = models.CharField(max_length=64, help_text="The change that it last ran on.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True
        ordering = ["pk"]


class ChallengerCall(OfAChange):
    """One call of the challenger's agent, with what it cost."""

    agent = models.CharField(max_length=50)
    ending = models.CharField(max_length=16, help_text="An `Ending` of `recipes.challenges`.")
    summary = models.TextField(help_text="What happened, in a few sentences.")
    dropped = models.JSONField(default=list, blank=True, help_text="Each is a `schemas.DroppedOut`.")
    notes = models.JSONField(default=list, blank=True)
    cost_usd = models.FloatField(default=0)
    prompt = models.TextField(blank=True)
    answer = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.agent}: {self.ending}"

    @property
    def is_answered(self) -> bool:
        """Whether the agent handed in its claims, and we tried them."""
        return self.ending == "finished"


class Challenge(Trial):
    """The challenger's work on one revision: earlier findings run again, and perhaps a call of its agent.

    Its status is "passed" if the agent has answered for this change, whatever it found.
    """

    is_advisory = True

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="challenges")
    call = models.ForeignKey(
        ChallengerCall, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    asked_by = models.ForeignKey(User, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    open_at_end = models.PositiveIntegerField(default=0, help_text="How many findings were open as it ended.")

    @property
    def payer(self) -> User:
        """Whose budget a call of the agent counts against."""
        return self.asked_by or self.artifact.author

    @property
    def all_findings(self) -> list["ChallengerFinding"]:
        """The proposal's findings, from every revision."""
        return list(self.findings.all()) if self.pk else []

    @property
    def open_findings(self) -> list["ChallengerFinding"]:
        """The findings that are neither fixed nor dismissed."""
        return [each for each in self.all_findings if each.is_open]

    @property
    def closed_findings(self) -> list["ChallengerFinding"]:
        """The findings that are fixed or dismissed."""
        return [each for each in self.all_findings if not each.is_open]

    @property
    def progress(self) -> str:
        """queued, running or ended. A challenge has no pass, since no finding is no proof."""
        return str(self.status) if self.is_active else "ended"

    @property
    def why_not_run(self) -> str:
        return self.output if self.status == self.Status.FAILED else ""

    @property
    def outcome(self) -> str:
        """queued, running, found, no_finding or not_run."""
        if self.is_active:
            return str(self.status)
        if self.open_findings:
            return "found"
        return "no_finding" if self.status == self.Status.PASSED else "not_run"

    @property
    def notes(self) -> list[str]:
        found = self.open_findings
        said = self.output or counted(len(found), "open finding")
        return [said, *(f"#{each.pk} {each.label}: {each.claim} ({each.test})" for each in found)]

    @property
    def alerts_agent(self) -> bool:
        return self.outcome == "found"


class ChallengerFinding(OfAChange):
    """A claim that we reproduced, with the test that shows it."""

    class Kind(models.TextChoices):
        REGRESSION = "regression", "Regression"
        NOT_DONE = "not_done", "Not done"

    class State(models.TextChoices):
        OPEN = "open"
        FIXED = "fixed"
        DISMISSED = "dismissed"

    challenge = models.ForeignKey(
        Challenge,
        null=True,
        blank=True,
        on_delete=models.PROTECT,
        related_name="findings",
        help_text="The proposal's latest challenge, which shows it.",
    )
    claim = models.TextField()
    kind = models.CharField(max_length=16, choices=Kind.choices)
    quote = models.TextField(blank=True, help_text="The words of the request that it rests on.")
    test = models.TextField(help_text="The path of its test file.")
    source = models.TextField(help_text="That file's text.")
    check_name = models.CharField(max_length=100, blank=True, help_text="The check that runs it.")
    names = models.JSONField(default=list, blank=True, help_text="The file's tests that show the fault.")
    output = models.TextField(blank=True, help_text="What it last printed with the change.")
    output_before = models.TextField(blank=True, help_text="What it printed without the change.")
    problem = models.TextField(blank=True, help_text="Why its last run showed nothing, if it did not.")
    state = models.CharField(max_length=16, choices=State.choices, default=State.OPEN)
    times_sent = models.PositiveSmallIntegerField(default=0, help_text="How often a task's agent was told.")
    dismissed_by = models.ForeignKey(User, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    dismissal_reason = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.claim

    @property
    def is_open(self) -> bool:
        """Whether it is neither fixed nor dismissed."""
        return self.state == self.State.OPEN

    @property
    def label(self) -> str:
        """Its kind, as a heading."""
        return str(self.Kind(self.kind).label)

    @property
    def news_key(self) -> str:
        """The key of the `News` that tells a task's agent of it."""
        return f"finding {self.pk}"

    def as_reproduced(self) -> "Finding":
        """Return it in the form that `recipes.challenges` runs."""
        from recipes.challenges import Finding

        return Finding(
            self.claim,
            "regression" if self.kind == self.Kind.REGRESSION else "not_done",
            self.test,
            self.source,
            self.output,
            self.output_before,
            self.quote,
            self.check_name,
            self.names,
        )
