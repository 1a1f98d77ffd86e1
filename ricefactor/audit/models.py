"""The audit trail: one hash chain for each repository, and one for the installation."""

from typing import Any, NoReturn

from django.db import models

from executor.code.audit import timestamp

#: The id of the chain for entries that concern no repository. Other chains share their repository's id.
INSTALLATION = 0


class Chain(models.Model):
    """The number and hash of a chain's last entry, which reveal entries that were cut off the end."""

    id = models.BigIntegerField(primary_key=True)
    seq = models.BigIntegerField(default=0)
    hash = models.CharField(max_length=64, blank=True)
    mirrored_seq = models.BigIntegerField(default=0, help_text="The last entry written to the log file.")
    mirrored_size = models.BigIntegerField(default=0, help_text="The log file's size after that write.")

    def __str__(self) -> str:
        return f"chain {self.id} at entry {self.seq}"


class AuditEntry(models.Model):
    """One thing that happened. Written once and never changed."""

    class Status(models.TextChoices):
        SUCCESS = "success"
        FAILURE = "failure"
        REFUSED = "refused"

    repository = models.ForeignKey(
        "repos.Repository", null=True, blank=True, on_delete=models.PROTECT, related_name="audit_entries"
    )
    seq = models.BigIntegerField()
    timestamp = models.DateTimeField()
    actor = models.CharField(max_length=150)
    action = models.CharField(max_length=50, db_index=True)
    status = models.CharField(max_length=16, choices=Status.choices)
    subject_type = models.CharField(max_length=50, blank=True)
    subject_id = models.CharField(max_length=64, blank=True, db_index=True)
    summary = models.TextField()
    details = models.JSONField(default=dict, blank=True)
    prev = models.CharField(max_length=64, blank=True)
    hash = models.CharField(max_length=64)

    class Meta:
        verbose_name_plural = "audit entries"
        constraints = [models.UniqueConstraint(fields=["repository", "seq"], name="audit_seq_once")]

    def __str__(self) -> str:
        return f"{self.seq}: {self.summary}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("Audit entries cannot be changed.")
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("Audit entries cannot be deleted.")

    def content(self) -> dict[str, Any]:
        """Return the fields that the hash covers besides `seq` and `prev`. Stored chains depend on them."""
        return {
            "executor": "gate",
            "artifact": self.subject_id if self.subject_type == "artifact" else None,
            "mode": None,
            "diff": None,
            "files_affected": [],
            "duration_ms": 0,
            **self.details,
            "timestamp": timestamp(self.timestamp),
            "actor": self.actor,
            "action": self.action,
            "status": self.status,
            "subject_type": self.subject_type,
            "subject_id": self.subject_id,
            "summary": self.summary,
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the entry as the log file and the API show it."""
        return {**self.content(), "seq": self.seq, "prev": self.prev, "hash": self.hash}
