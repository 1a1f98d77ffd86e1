"""Repositories and access to them."""

from pathlib import Path
from typing import Self

from django.conf import settings
from django.core.validators import RegexValidator
from django.db import models

from ricefactor.accounts.models import Role, Token, User
from ricefactor.errors import Refusal


class RepositoryQuerySet(models.QuerySet["Repository"]):
    def visible_to(self, user: User) -> Self:
        """Those that the user, through the current token if there is one, has access to."""
        rows = self if user.all_repositories or user.role == Role.ADMIN else self.filter(members=user)
        return rows.filter(tokens=user.token) if user.is_confined else rows


class Repository(models.Model):
    """A git working tree that approved changes are applied to."""

    name = models.CharField(
        max_length=100,
        unique=True,
        validators=[RegexValidator(r"\A\w[\w. -]*\Z", "Use letters, digits, spaces, '.', '-' and '_'.")],
    )
    path = models.CharField(max_length=2000, unique=True)
    members = models.ManyToManyField(User, blank=True, related_name="repositories")
    tokens = models.ManyToManyField(Token, blank=True, editable=False, related_name="repositories")
    test_patterns = models.TextField(
        blank=True, help_text="The files that a test lock covers, one glob a line. Empty: the defaults."
    )
    mirror_audit = models.BooleanField(
        default=True, help_text="Keep audit/executions.log and audit/diffs/ in the repository."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    objects = RepositoryQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "repositories"

    def __str__(self) -> str:
        return self.name

    @property
    def root(self) -> Path:
        """The top of the working tree."""
        return Path(self.path)

    @property
    def is_local(self) -> bool:
        """Whether this machine has the working tree. In a scaled-out set-up only some workers do."""
        return (self.root / ".git").exists()

    def is_visible_to(self, user: User) -> bool:
        """Whether the user has access to it."""
        return user.sees_everything or Repository.objects.visible_to(user).filter(pk=self.pk).exists()

    def require_local(self) -> Path:
        """`root`, or a refusal if it is not on this machine."""
        if not self.is_local:
            raise Refusal("REPOSITORY_UNAVAILABLE", f"{self.name} is not on this machine at {self.path}.")
        return self.root

    def require_reachable(self) -> None:
        """Refuse if the working tree is not here and there are no separate workers that might have it."""
        if not settings.REDIS_URL:
            self.require_local()


def access_filter(user: User, owner: str = "") -> models.Q:
    """The rows a user may see, for a model with a `repository` field.

    A row without a repository is seen by the user in its `owner` field, and by people who see everything.
    """
    if user.sees_everything and user.can_review:
        return models.Q()
    allowed = models.Q(repository__in=Repository.objects.visible_to(user))
    return allowed | models.Q(repository=None, **{owner: user}) if owner else allowed
