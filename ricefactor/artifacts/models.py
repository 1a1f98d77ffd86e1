"""Artifacts, and the revisions in which they were submitted and prepared."""

from functools import cached_property

from django.db import models

from executor.code.artifacts import Envelope, load_envelope
from executor.code.change import Change
from ricefactor import quick
from ricefactor.accounts.models import User
from ricefactor.approvals.models import Proposal, ProposalQuerySet
from ricefactor.artifacts.packing import unpack
from ricefactor.repos.models import Repository
from ricefactor.runs.models import Run, RunQuerySet

#: The types that are prepared into a diff.
CHANGE_TYPES = ("Diff", "ScaffoldPlan", "RefactorPlan")


class Artifact(Proposal):
    """A patch or a plan, proposed for one repository."""

    current = models.ForeignKey(
        "Revision", null=True, editable=False, on_delete=models.PROTECT, related_name="+"
    )
    external_id = models.CharField(
        max_length=200, blank=True, db_index=True, help_text="The id in the submitted file, if it had one."
    )
    reverts = models.ForeignKey("self", null=True, blank=True, on_delete=models.PROTECT, related_name="undos")
    commit = models.CharField(max_length=64, blank=True, help_text="The commit that its apply made.")

    objects = ProposalQuerySet["Artifact"].as_manager()  # type: ignore[misc]

    def get_absolute_url(self) -> str:
        return f"/artifacts/{self.id}/"

    @classmethod
    def of_run(cls, run: Run) -> "Artifact":
        """The artifact that a run is about."""
        [artifact] = quick.select(cls, id=run.subject_id)
        return artifact.loaded()

    def loaded(self) -> "Artifact":
        """Itself, with the rows that nearly every use of it needs."""
        return quick.load(self, "repository", "current", "author")

    @property
    def repo(self) -> Repository:
        """`repository`, which an artifact always has."""
        assert self.repository is not None
        return self.repository

    @property
    def revision(self) -> "Revision":
        """`current`, which a stored artifact always has."""
        assert self.current is not None
        return self.current

    @property
    def runs(self) -> RunQuerySet:
        """Every run about it."""
        return Run.objects.filter(subject_id=self.pk)

    def touched_paths(self) -> list[str]:
        return list(self.revision.files)

    def changed_lines(self) -> int | None:
        return self.revision.added + self.revision.removed if self.type in CHANGE_TYPES else None

    def author_ids(self) -> set[int]:
        return {self.author_id, *self.revisions.filter(reprepared=False).values_list("author_id", flat=True)}

    def has_started(self) -> bool:
        runs = quick.select(Run, subject_id=self.pk)
        return any(run.is_active and run.params.get("mode") == "apply" for run in runs)

    def refresh_staleness(self) -> None:
        from ricefactor.artifacts.staleness import refresh_staleness

        refresh_staleness(self)

    def on_approved(self, actor: User | None) -> None:
        from ricefactor.artifacts.running import apply_if_policy_says

        apply_if_policy_says(self, actor)


class Revision(models.Model):
    """One submission of an artifact, and what preparing it gave. It does not change once prepared."""

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="revisions")
    number = models.PositiveIntegerField()
    author = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+")
    reprepared = models.BooleanField(default=False, help_text="The previous source, prepared again.")
    source = models.BinaryField(help_text="The patch byte for byte, or the envelope as JSON.")
    is_patch = models.BooleanField()
    declared = models.JSONField(
        default=list, blank=True, help_text="The globs that a patch must stay within."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    digest = models.CharField(max_length=64, blank=True, db_index=True)
    packed_change = models.BinaryField(null=True)
    diff = models.TextField(blank=True)
    files = models.JSONField(default=list, blank=True)
    added = models.PositiveIntegerField(default=0)
    removed = models.PositiveIntegerField(default=0)
    repairs = models.JSONField(default=list, blank=True)
    notes = models.JSONField(default=list, blank=True)
    flags = models.JSONField(default=list, blank=True, help_text="Reasons why only a person may approve.")
    tree = models.CharField(max_length=128, blank=True, help_text="The tree that a refactor was prepared on.")
    error_code = models.CharField(max_length=50, blank=True)
    error_message = models.TextField(blank=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["artifact", "number"], name="revision_number_once")]

    def __str__(self) -> str:
        return f"revision {self.number}"

    @cached_property
    def change(self) -> Change | None:
        """The files before and after; None for a document, or until it is prepared."""
        return unpack(bytes(self.packed_change)) if self.packed_change else None

    @cached_property
    def envelope(self) -> Envelope | None:
        """What was submitted, unless that was a patch."""
        return None if self.is_patch else load_envelope(bytes(self.source))
