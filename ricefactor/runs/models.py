"""Runs, their log lines, and the workers that execute them."""

import uuid
from datetime import timedelta
from typing import Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from ricefactor.accounts.models import User
from ricefactor.repos.models import Repository, access_filter

#: A key of `Run.params`. Such a background run waits behind the other background runs too.
GOES_LAST = "goes_last"
#: The error codes of runs that ended early without having failed, and the outcome that pages show for each.
NO_FAILURES = {"CANCELLED": "cancelled", "NOT_NEEDED": "cancelled", "NEEDS_ANSWER": "asked_a_question"}


class RunQuerySet(models.QuerySet["Run"]):
    def visible_to(self, user: User) -> Self:
        """Those in the user's repositories, and their own that concern none."""
        return self.filter(access_filter(user, owner="requested_by"))

    def active(self) -> Self:
        """Those that have not ended."""
        return self.filter(status__in=Run.ACTIVE)

    def with_outcome(self, outcome: str) -> Self:
        """Filter to the runs that have this `Run.outcome`."""
        if codes := [code for code, shown in NO_FAILURES.items() if shown == outcome]:
            return self.filter(status=Run.Status.FAILURE, error_code__in=codes)
        return self.filter(status=outcome).exclude(error_code__in=NO_FAILURES)


class Run(models.Model):
    """One accepted job. A worker claims the row and holds it by a lease that it keeps renewing."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCESS = "success"
        FAILURE = "failure"

    ACTIVE = (Status.QUEUED, Status.RUNNING)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    kind = models.CharField(max_length=32)
    queue = models.CharField(max_length=32)
    title = models.CharField(max_length=300)
    repository = models.ForeignKey(
        Repository, null=True, blank=True, on_delete=models.PROTECT, related_name="runs"
    )
    subject_id = models.UUIDField(null=True, blank=True, db_index=True, help_text="The proposal it is for.")
    requested_by = models.ForeignKey(User, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    params = models.JSONField(default=dict, blank=True)
    is_background = models.BooleanField(
        default=False, db_default=False, help_text="It starts only when no other run waits in its queue."
    )
    status = models.CharField(max_length=16, choices=Status.choices, default=Status.QUEUED)
    diffs = models.JSONField(default=list, blank=True)
    errors = models.JSONField(default=list, blank=True)
    error_code = models.CharField(max_length=50, blank=True)
    result = models.JSONField(default=dict, blank=True)
    line_count = models.IntegerField(default=0)
    attempts = models.IntegerField(default=0)
    worker = models.CharField(max_length=200, blank=True)
    lease_expires_at = models.DateTimeField(null=True, blank=True)
    cancel_requested = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    objects = RunQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["status", "created_at"]),
            models.Index(fields=["repository", "created_at"]),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return f"/runs/{self.id}/"

    @property
    def is_active(self) -> bool:
        """Whether it has yet to end."""
        return self.status in self.ACTIVE

    @property
    def waiting_reason(self) -> str:
        """Why the run will not start or finish as things are; empty if it only waits its turn."""
        if self.is_active and (reason := self.result.get("waiting_reason")):
            return str(reason)
        if self.status != self.Status.QUEUED or self.queue not in settings.RICEFACTOR_CONCURRENCY:
            return ""
        if timezone.now() - self.created_at < timedelta(
            seconds=2
        ):  # The command that queued it may start it.
            return ""
        serving = [
            each for each in Worker.objects.filter(expires_at__gt=timezone.now()) if self.queue in each.queues
        ]
        if not serving:
            return f"No worker serves the {self.queue} queue. Start one with `rice-factor worker`."
        if self.repository_id and not any(self.repository_id in each.repositories for each in serving):
            return f"No worker of the {self.queue} queue has the folder of {self.repository}."
        return ""

    @property
    def outcome(self) -> str:
        """Its status, except that a run that was called off, or ended with a question, is no failure."""
        return NO_FAILURES.get(self.error_code, self.status)


class LogLine(models.Model):
    """One line of a run's log. `seq` counts from 1 without gaps, so a viewer can resume."""

    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="lines", db_index=False)
    seq = models.IntegerField()
    level = models.CharField(max_length=8)
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "seq"], name="log_seq_once")]

    def __str__(self) -> str:
        return self.text


class Worker(models.Model):
    """A process that executes runs. Its name is also the Celery queue that only it reads."""

    name = models.CharField(primary_key=True, max_length=200)
    queues = models.JSONField(default=dict, help_text="Its number of slots in each queue that it serves.")
    repositories = models.JSONField(default=list, help_text="The ids of those it has on disk.")
    started_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(help_text="It counts as dead from then on, unless it reports again.")

    def __str__(self) -> str:
        return self.name
