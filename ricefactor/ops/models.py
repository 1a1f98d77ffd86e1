"""How each running server and worker is set up, so that one that differs from the others can be named."""

from django.db import models


class Process(models.Model):
    """A running server or worker. It counts as gone after `expires_at`, unless it reports again."""

    name = models.CharField(primary_key=True, max_length=200)
    role = models.CharField(max_length=16)
    redis = models.CharField(max_length=300, blank=True, help_text="Its address, without credentials.")
    key = models.CharField(
        max_length=16, help_text="Stands for its secret key, and gives nothing of it away."
    )
    storage = models.CharField(max_length=300, help_text="Its bucket, or a mark in its home.")
    expires_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "processes"

    def __str__(self) -> str:
        return f"The {self.role} {self.name}"
