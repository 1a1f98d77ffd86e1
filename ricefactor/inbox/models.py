"""Which flags and findings a person has been shown."""

from django.db import models

from ricefactor.accounts.models import User
from ricefactor.approvals.models import Proposal


class SeenCaution(models.Model):
    """A record that a person opened a proposal while it had a flag or a finding."""

    proposal = models.ForeignKey(Proposal, on_delete=models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, help_text="The digest of the contents that they were shown.")
    caution = models.TextField(help_text="Why it had to be opened at that time.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["proposal", "user"], name="caution_seen_once")]

    def __str__(self) -> str:
        return f"{self.user} opened {self.proposal}"
