"""What each proposal waits for now, and what it waited for before."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import models
from django.utils import timezone

from ricefactor.accounts.models import User
from ricefactor.approvals.models import Proposal
from ricefactor.repos.models import Repository

#: The code of a browser session's call for help.
HELP = "HELP"
#: The code of a task whose agent has asked something.
QUESTION = "QUESTION"
#: An approved change is left to its author to land for this long. Then its approvers are asked.
LEFT_TO_LAND = timedelta(hours=1)


class Party(models.TextChoices):
    """Who or what a proposal waits for."""

    REVIEWER = "reviewer", "A reviewer"
    ANSWER = "answer", "A person's answer"
    AUTHOR = "author", "Its author"
    CHECKS = "checks", "Checks or an agent"
    LANDING = "landing", "Landing"
    BUDGET = "budget", "A budget"


#: The parties whose waits can need a person. What is back with its author is listed apart.
NEEDS_A_PERSON = (Party.REVIEWER, Party.ANSWER, Party.LANDING)


class Audience(models.TextChoices):
    """Who is needed when nobody is asked by name, or none of those who are asked still has access."""

    ANYONE = "anyone"
    ADMINS = "admins"
    NOBODY = "nobody"


@dataclass(frozen=True)
class Turn:
    """What a proposal waits for, as worked out from its state. A `Wait` stores it."""

    party: Party
    code: str
    verdict: str
    reason: str
    audience: Audience = Audience.NOBODY
    #: The ids of the people who are asked by name, and of those who can add nothing.
    asked: frozenset[int] = frozenset()
    excused: frozenset[int] = frozenset()
    blocks_agent: bool = False
    caution: str = ""
    #: Tells one wait from the next, where the proposal's digest does not.
    digest: str = ""


class Wait(models.Model):
    """One stretch of time in which a proposal waited for one party. At most one is open for a proposal."""

    proposal = models.ForeignKey(Proposal, on_delete=models.CASCADE, related_name="waits")
    repository = models.ForeignKey(
        Repository, null=True, blank=True, on_delete=models.PROTECT, related_name="+", db_index=False
    )
    party = models.CharField(max_length=16, choices=Party.choices)
    code = models.CharField(max_length=50, help_text="The cause, such as CHECK_FAILED.")
    verdict = models.CharField(max_length=100, help_text="The cause in a few words.")
    reason = models.TextField(blank=True, help_text="The main reason. For a question, its text.")
    caution = models.TextField(blank=True, help_text="Why it must be opened before it is decided.")
    digest = models.CharField(max_length=64, blank=True, help_text="Its contents' digest, or a task's run.")
    person = models.ForeignKey(
        User,
        null=True,
        blank=True,
        on_delete=models.PROTECT,
        related_name="+",
        help_text="Who ended it. Until someone does, the one person who is asked by name, if there is one.",
    )
    asked = models.ManyToManyField(User, blank=True, related_name="+", help_text="Who is asked by name.")
    excused = models.ManyToManyField(
        User, blank=True, related_name="+", help_text="Who has approved already, or may not."
    )
    audience = models.CharField(
        max_length=8,
        choices=Audience.choices,
        default=Audience.ANYONE,
        help_text="Who is needed if nobody with access is asked by name.",
    )
    blocks_agent = models.BooleanField(default=False, help_text="An agent cannot go on until it ends.")
    awaited_until = models.DateTimeField(
        null=True, blank=True, help_text="An agent that polls for the decision counts as waiting until then."
    )
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["proposal"], condition=models.Q(ended_at=None), name="one_open_wait"
            )
        ]
        indexes = [
            models.Index(
                fields=["party", "started_at"], condition=models.Q(ended_at=None), name="open_waits"
            ),
            models.Index(fields=["repository", "started_at"]),
            models.Index(fields=["started_at"]),
        ]

    def __str__(self) -> str:
        return self.verdict

    @property
    def need(self) -> str:
        """What a person is needed for: decision, question, help, stopped or landing. Otherwise ""."""
        if self.party == Party.ANSWER:
            return {QUESTION: "question", HELP: "help"}.get(self.code, "stopped")
        if self.party == Party.LANDING:
            return "" if self.code == "LANDING" else "landing"
        return "decision" if self.party == Party.REVIEWER else ""

    @property
    def agent_waits(self) -> bool:
        """Whether an agent is waiting for it to end."""
        return self.blocks_agent or bool(self.awaited_until and self.awaited_until > timezone.now())

    @property
    def can_be_set_aside(self) -> bool:
        """Whether it is for a task that has stopped, which nobody has to go on with."""
        return self.party == Party.ANSWER and self.code != HELP
