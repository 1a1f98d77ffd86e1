"""Charges, which record what agents cost, and monthly budgets."""

from typing import Self

from django.db import models
from django.utils import timezone

from ricefactor.accounts.models import User
from ricefactor.approvals.models import Proposal
from ricefactor.repos.models import Repository, access_filter


class ChargeQuerySet(models.QuerySet["Charge"]):
    def visible_to(self, user: User) -> Self:
        """Filter to the charges in the user's repositories."""
        return self.filter(access_filter(user))

    def total(self) -> float:
        """Return their sum, in dollars."""
        return self.aggregate(total=models.Sum("cost_usd"))["total"] or 0.0


class Charge(models.Model):
    """Money that an agent spent on its model. Every sum of cost is a sum of these rows."""

    class Purpose(models.TextChoices):
        TASK = "task"
        BUILD = "build"
        CHALLENGE = "challenge"

    repository = models.ForeignKey(Repository, on_delete=models.PROTECT, related_name="+", db_index=False)
    person = models.ForeignKey(
        User,
        null=True,
        blank=True,
        on_delete=models.PROTECT,
        related_name="+",
        db_index=False,
        help_text="Whose budget it counts against.",
    )
    agent = models.CharField(max_length=100, blank=True)
    model_name = models.CharField(max_length=200, blank=True)
    proposal = models.ForeignKey(
        Proposal,
        on_delete=models.PROTECT,
        related_name="charges",
        help_text="The build or the change that it was spent on.",
    )
    purpose = models.CharField(max_length=16, choices=Purpose.choices)
    cost_usd = models.FloatField()
    is_own_key = models.BooleanField(default=False, help_text="The person's own key or sign-in paid for it.")
    created_at = models.DateTimeField(default=timezone.now)

    objects = ChargeQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["repository", "created_at"]),
            models.Index(fields=["person", "created_at"]),
            models.Index(fields=["created_at"]),
        ]

    def __str__(self) -> str:
        return f"${self.cost_usd:.2f} for a {self.purpose}"


class Budget(models.Model):
    """The most that agents may cost in a calendar month, in one repository or for one person."""

    repository = models.OneToOneField(
        Repository, null=True, blank=True, on_delete=models.CASCADE, related_name="+"
    )
    person = models.OneToOneField(User, null=True, blank=True, on_delete=models.CASCADE, related_name="+")
    monthly_usd = models.FloatField()

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(repository__isnull=True, person__isnull=False)
                | models.Q(repository__isnull=False, person__isnull=True),
                name="budget_has_one_holder",
            )
        ]

    def __str__(self) -> str:
        return f"the monthly budget of {self.holder}"

    @property
    def holder(self) -> Repository | User:
        """The repository or the person that it limits."""
        holder = self.repository or self.person
        assert holder is not None
        return holder
