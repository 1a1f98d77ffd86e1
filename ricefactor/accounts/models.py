"""Users, their API tokens and their one-time links."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

from ricefactor.lib.errors import Forbidden, Refusal

#: The account that the command line acts as.
LOCAL_ADMINISTRATOR = "admin"


class Role(models.TextChoices):
    """What a user may do. Each role includes those before it."""

    AGENT = "agent"
    REVIEWER = "reviewer"
    ADMIN = "admin"


class User(AbstractUser):
    """A person or an agent."""

    role = models.CharField(max_length=16, choices=Role.choices, default=Role.REVIEWER)
    all_repositories = models.BooleanField(
        default=False, help_text="Has access to every repository, present and future."
    )
    confirmed_at = models.DateTimeField(
        null=True,
        blank=True,
        editable=False,
        help_text="When the single sign-on provider last confirmed them. Empty for a local account.",
    )
    times_deactivated = models.PositiveIntegerField(default=0, db_default=0, editable=False)
    is_stand_in = models.BooleanField(
        default=False,
        db_default=False,
        editable=False,
        help_text="Gives a name to what a forge account does. It cannot sign in, and has no tokens.",
    )

    #: The token behind the current request, which may narrow the user's access.
    token: "Token | None" = None
    #: For an agent that a local command acts as: the ids of the repositories that the command is for.
    started_for: list[int] | None = None

    def save(self, *args: Any, **kwargs: Any) -> None:
        """Save the user. Django's staff and superuser flags always follow the role."""
        if self._state.adding and self.is_superuser:  # manage.py createsuperuser
            self.role = Role.ADMIN
        self.is_staff = self.is_superuser = self.role == Role.ADMIN
        super().save(*args, **kwargs)

    def get_session_auth_hash(self) -> str:
        """Change the hash at each deactivation, so that reactivating a user restores no old session."""
        return super().get_session_auth_hash() + str(self.times_deactivated or "")

    @property
    def may_sign_in(self) -> bool:
        """Whether the user's sessions, password and links work."""
        return self._is_confirmed_within(timedelta(hours=settings.RICEFACTOR_SIGN_ON_HOURS))

    @property
    def may_use_tokens(self) -> bool:
        """Whether the user's tokens work. `users_with_access` is the same test as a query."""
        return self._is_confirmed_within(timedelta(days=settings.RICEFACTOR_SIGN_ON_TOKEN_DAYS))

    def _is_confirmed_within(self, period: timedelta) -> bool:
        """Single sign-on never tells us that it removed a user, so its last confirmation has to expire."""
        if self.is_stand_in or not self.is_active:
            return False
        return self.confirmed_at is None or timezone.now() - self.confirmed_at < period

    @property
    def repository_limit(self) -> models.Q:
        """A filter for the repositories that the current token or command may reach. Empty means all."""
        if self.started_for is not None:
            return models.Q(pk__in=self.started_for)
        return models.Q(tokens=self.token) if self.token and self.token.confined else models.Q()

    @property
    def is_confined(self) -> bool:
        """Whether the current token or command reaches only some repositories."""
        return bool(self.repository_limit)

    @property
    def is_admin(self) -> bool:
        """Whether the user administers the installation; never through a confined token."""
        return self.role == Role.ADMIN and not self.is_confined

    @property
    def can_review(self) -> bool:
        """Whether the user decides on proposals. Agents never do."""
        return self.role != Role.AGENT

    @property
    def is_agent(self) -> bool:
        """Whether it is an agent's own account. A stand-in may have the same role, and be a person."""
        return self.role == Role.AGENT and not self.is_stand_in

    @property
    def sees_everything(self) -> bool:
        """Whether every repository is open to the user."""
        return not self.is_confined and (self.all_repositories or self.role == Role.ADMIN)

    def require_admin(self, doing: str) -> None:
        """Refuse unless the user is an admin. `doing` completes "Only an admin can …"."""
        if not self.is_admin:
            raise Forbidden(f"Only an admin can {doing}.")

    def require_own(self, doing: str) -> None:
        """Refuse a stand-in, which is not one of our own users. `doing` completes "It cannot …"."""
        if self.is_stand_in:
            raise Refusal("STAND_IN", f"{self} only stands in for a forge account. It cannot {doing}.")

    def require_reviewer(self, doing: str) -> None:
        """Refuse agents. `doing` completes "Agents cannot …"."""
        if not self.can_review:
            raise Forbidden(f"Agents cannot {doing}; a reviewer or an admin must.")


def users_with_access() -> models.QuerySet[User]:
    """Return the active users, except stand-ins and those whose single sign-on was confirmed too long ago."""
    oldest = timezone.now() - timedelta(days=settings.RICEFACTOR_SIGN_ON_TOKEN_DAYS)
    return User.objects.filter(is_active=True, is_stand_in=False).exclude(confirmed_at__lte=oldest)


class Token(models.Model):
    """An API credential. Only its hash is kept."""

    user = models.ForeignKey(User, on_delete=models.PROTECT, related_name="tokens")
    name = models.CharField(max_length=150)
    prefix = models.CharField(max_length=12, help_text="The first characters, to recognise it by.")
    secret_hash = models.CharField(max_length=64, unique=True, editable=False)
    confined = models.BooleanField(default=False, help_text="Reaches only the repositories that list it.")
    created_by = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"


class SignInLink(models.Model):
    """A link that works once: to sign in, or to accept an invitation by setting a password."""

    class Purpose(models.TextChoices):
        SIGN_IN = "sign_in", "Sign-in"
        INVITATION = "invitation"

    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="links")
    purpose = models.CharField(max_length=16, choices=Purpose.choices)
    secret_hash = models.CharField(max_length=64, unique=True, editable=False)
    created_by = models.ForeignKey(User, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.get_purpose_display()} link for {self.user}"
