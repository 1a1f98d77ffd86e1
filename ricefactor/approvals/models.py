"""Proposals of every kind, what people said about them, and each repository's policy."""

import uuid
from datetime import timedelta
from functools import cached_property
from typing import Any, Self, TypeVar, cast

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone

from ricefactor import live, quick
from ricefactor.accounts.models import User
from ricefactor.repos.models import Repository, access_filter

P = TypeVar("P", bound="Proposal")


class Status(models.TextChoices):
    """Where a proposal stands at the gate."""

    PREPARING = "preparing"
    INVALID = "invalid"
    PENDING = "pending"
    CHANGES_REQUESTED = "changes_requested"
    APPROVED = "approved"
    REJECTED = "rejected"
    STALE = "stale"
    APPLIED = "applied"


#: The statuses in which a proposal can be approved.
REVIEWABLE = (Status.PENDING, Status.CHANGES_REQUESTED, Status.APPROVED)
#: The statuses that nothing leads out of.
FINAL = (Status.REJECTED, Status.APPLIED)
#: The word for a list to show. A build counts as applied once it starts, so its run's status says more.
PROGRESS = Coalesce("build__run__status", "status")
#: What a list calls applied. A build changes nothing itself: its Diff does.
SHOWN_AS_APPLIED = models.Q(status=Status.APPLIED) & ~models.Q(kind="build")


class ProposalQuerySet(models.QuerySet[P]):
    def visible_to(self, user: User) -> Self:
        """Those in the user's repositories, and their own that concern none."""
        return self.filter(access_filter(user, owner="author"))


class Proposal(models.Model):
    """Something that may happen only once approved; the inbox lists this one table.

    Artifacts, browser sessions and builds subclass it and override the hooks at the end.
    """

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    kind = models.CharField(max_length=32, editable=False, help_text="The subclass's model name.")
    type = models.CharField(max_length=32, help_text="What the inbox calls it, such as Diff or Build.")
    title = models.CharField(max_length=300)
    repository = models.ForeignKey(
        Repository, null=True, blank=True, on_delete=models.PROTECT, related_name="proposals"
    )
    author = models.ForeignKey(User, on_delete=models.PROTECT, related_name="proposals")
    status = models.CharField(max_length=20, choices=Status.choices, default=Status.PENDING)
    digest = models.CharField(max_length=64, blank=True, help_text="What an approval binds to.")
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(auto_now=True)

    objects = ProposalQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["created_at", "id"]),
            models.Index(fields=["status", "created_at", "id"]),
            models.Index(fields=["repository", "status", "created_at", "id"]),
        ]

    def __str__(self) -> str:
        return self.title

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.kind = self.kind or str(self._meta.model_name)
        super().save(*args, **kwargs)
        live.announce(self.pk, live.CHANGES)

    def get_absolute_url(self) -> str:
        return f"/proposals/{self.id}/"

    @cached_property
    def specific(self) -> "Proposal":
        """This proposal as an instance of its subclass."""
        return self if self._meta.model_name == self.kind else cast(Proposal, getattr(self, self.kind))

    def lock(self) -> None:
        """Inside a transaction: make other deciders wait, and bring this instance up to date."""
        [row] = quick.select(Proposal, for_update=True, id=self.pk)
        if (row.status, row.digest, row.updated_at) != (self.status, self.digest, self.updated_at):
            self.refresh_from_db()

    def move_to(self, status: Status) -> None:
        """Change the status. The caller holds `lock` and writes the audit entry."""
        self.status, self.updated_at = status, timezone.now()
        quick.update(Proposal, {"id": self.pk}, status=status, updated_at=self.updated_at)
        live.announce(self.pk, live.CHANGES)

    def touched_paths(self) -> list[str]:
        """The files it would change, for rules that go by path."""
        return []

    def changed_lines(self) -> int | None:
        """Its size as a diff, or None if it is not one. Only diffs are approved automatically."""
        return None

    def author_ids(self) -> set[int]:
        """Everyone who wrote some of it, for the rule against self-approval."""
        return {self.author_id}

    def refresh_staleness(self) -> None:
        """Go stale if what it was made for has changed. Called just before an approval's transaction."""

    def has_started(self) -> bool:
        """Whether it is being carried out, or was: then it is too late to take the approval back."""
        return False

    def on_approved(self, actor: User | None) -> None:
        """It has become approved (by policy if `actor` is None). Runs inside that transaction."""

    def on_rejected(self, actor: User) -> None:
        """It has been rejected. Runs inside that transaction."""


class Decision(models.Model):
    """One verdict on one digest. It stops counting when voided, but is never removed."""

    class Verdict(models.TextChoices):
        APPROVE = "approve"
        REJECT = "reject"
        REQUEST_CHANGES = "request_changes"

    proposal = models.ForeignKey(Proposal, on_delete=models.PROTECT, related_name="decisions")
    user = models.ForeignKey(User, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    verdict = models.CharField(max_length=20, choices=Verdict.choices)
    digest = models.CharField(max_length=64, blank=True)
    reason = models.TextField(blank=True)
    rule = models.CharField(max_length=300, blank=True, help_text="The rule that decided, if no person did.")
    created_at = models.DateTimeField(default=timezone.now)
    voided_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.get_verdict_display()} by {self.decider}"

    @property
    def decider(self) -> str:
        """The person's name, or the rule's."""
        return self.user.username if self.user else self.rule

    @property
    def is_imported(self) -> bool:
        """Whether it is an older project's record, in which case `rule` holds the person's name."""
        return self.rule.endswith(" (imported)")


class Comment(models.Model):
    """A remark on a proposal, or on one line of the diff that had this digest."""

    class Side(models.TextChoices):
        OLD = "old"
        NEW = "new"

    proposal = models.ForeignKey(Proposal, on_delete=models.PROTECT, related_name="comments")
    author = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+")
    digest = models.CharField(max_length=64, blank=True)
    path = models.TextField(blank=True)
    side = models.CharField(max_length=3, choices=Side.choices, default=Side.NEW)
    line = models.PositiveIntegerField(null=True, blank=True)
    body = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.author}: {self.body[:60]}"


class Policy(models.Model):
    """What a repository demands before a proposal counts as approved. With no row, the defaults hold."""

    repository = models.OneToOneField(Repository, on_delete=models.CASCADE, related_name="policy")
    approvers = models.PositiveSmallIntegerField(
        default=1, validators=[MinValueValidator(1)], help_text="How many different people must approve."
    )
    allow_self_approval = models.BooleanField(
        default=True, help_text="A person may approve their own proposal."
    )
    expires_after = models.DurationField(
        null=True, blank=True, help_text="An approval lapses after this long, such as 08:00:00 or 2 days."
    )
    apply_on_approval = models.BooleanField(default=False, help_text="Apply a change once it is approved.")
    commit_on_approval = models.BooleanField(default=False, help_text="Also commit what is applied that way.")
    auto_approve_paths = models.TextField(
        blank=True,
        help_text="Approve without a person when every touched file matches one of these globs, one a line.",
    )
    auto_approve_max_lines = models.PositiveIntegerField(
        default=50, help_text="… and at most this many lines are added or removed."
    )
    auto_approve_needs_checks = models.BooleanField(
        default=True, help_text="… and the repository has checks. Checks that exist must always pass."
    )

    class Meta:
        verbose_name_plural = "policies"

    def __str__(self) -> str:
        return f"Policy of {self.repository}"

    def clean(self) -> None:
        if self.expires_after is not None and not timedelta(0) < self.expires_after <= timedelta(days=3650):
            advice = "Give a time above zero and up to 3650 days, or leave it empty for no expiry."
            raise ValidationError({"expires_after": advice})


class RequiredReviewer(models.Model):
    """A change to matching files needs the approval of one of these people."""

    policy = models.ForeignKey(Policy, on_delete=models.CASCADE, related_name="required_reviewers")
    pattern = models.CharField(max_length=300, help_text="A glob, such as payments/** or *.sql.")
    reviewers = models.ManyToManyField(User, limit_choices_to=~models.Q(role="agent"), related_name="+")

    def __str__(self) -> str:
        return self.pattern
