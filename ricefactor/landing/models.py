"""Landings: the requests to put an approved change into its repository."""

from functools import cached_property
from typing import Self

from django.db import models

from ricefactor.artifacts.models import Artifact
from ricefactor.messaging import wakeups
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run


class State(models.TextChoices):
    """Where a landing stands. The labels are shown on the Merge queue page."""

    WAITING = "waiting"
    CHECKING = "checking"
    SUSPECT = "suspect", "Looking for a failure"
    BLOCKED = "blocked", "Waiting for the remote"
    DELIVERING = "pushing", "Pushing"
    PULL_REQUEST = "pull_request", "Pull request open"
    BEHIND = "behind", "Updating its pull request"
    LANDED = "landed"
    FAILED = "failed"


class LandingQuerySet(models.QuerySet["Landing"]):
    def active(self) -> Self:
        """Return the landings that have neither landed nor failed."""
        return self.exclude(state__in=[State.LANDED, State.FAILED]).select_related("run")


class Landing(models.Model):
    """One request to land a change. People follow and cancel it through its run, which holds the log."""

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="landings")
    run = models.OneToOneField(Run, on_delete=models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, help_text="The digest that was approved.")
    branch = models.CharField(max_length=255, blank=True)
    state = models.CharField(max_length=16, choices=State.choices, default=State.WAITING, db_index=True)
    makes_commit = models.BooleanField(default=True)
    commit_only = models.BooleanField(default=False, help_text="An earlier landing wrote the files.")
    commits = models.JSONField(default=dict, help_text="Each commit that was pushed, with its approvers.")
    pull_request = models.TextField(blank=True, help_text="The pull request's URL, once it is open.")

    objects = LandingQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"Landing of {self.artifact}"

    @cached_property
    def log(self) -> RunLog:
        """The log of its run."""
        return RunLog(self.run)

    def move_to(self, state: State, message: str = "", **fields: object) -> None:
        """Store a new state and these fields, unless it has ended. The API shows it in the run's `result`."""
        fields["state"] = state
        for name, value in fields.items():
            setattr(self, name, value)
        self.run.result = {"state": state} | (
            {"pull_request": self.pull_request} if self.pull_request else {}
        )
        Run.objects.active().filter(pk=self.run_id).update(result=self.run.result)
        Landing.objects.active().filter(pk=self.pk).update(**fields)
        wakeups.announce(self.run_id, wakeups.CHANGES)
        if message:
            self.log(message)
            self.log.flush()
