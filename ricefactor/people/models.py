"""Single sign-on: the OpenID Connect provider, who may join, and whose account each identity is."""

from django.core.validators import RegexValidator
from django.db import models

from ricefactor.accounts.models import Role, User

_WHO = "One a line: an address, @example.com for a domain, group:NAME, or * for everyone that it knows."


class Provider(models.Model):
    """The one provider. It is never removed, only switched off, so that its identities stay."""

    name = models.CharField(max_length=50, help_text="The button says “Sign in with” this.")
    issuer = models.CharField(
        max_length=500,
        validators=[RegexValidator(r"\Ahttps?://[^\s?#]+\Z", "Enter an address that starts with https://.")],
        help_text="Such as https://accounts.example.com.",
    )
    client_id = models.CharField("client ID", max_length=500)
    sealed_secret = models.TextField(editable=False)
    scopes = models.CharField(
        max_length=300, default="openid profile email", help_text="Add groups if it needs that."
    )
    reviewers = models.TextField("who may join as a reviewer", blank=True, max_length=20_000, help_text=_WHO)
    admins = models.TextField("who may join as an admin", blank=True, max_length=20_000)
    all_repositories = models.BooleanField("new reviewers get access to all repositories", default=False)
    is_active = models.BooleanField("active", default=True)

    def __str__(self) -> str:
        return self.name


class Identity(models.Model):
    """Links an account to the issuer's id for a person. Names and addresses are not proof of identity."""

    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="identities")
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)
    joined = models.BooleanField(default=False, help_text="The account was made for it, so the rules apply.")
    matches = models.JSONField(
        null=True,
        blank=True,
        help_text="Every rule that would have matched at the last sign-in. Empty if that was not kept.",
    )
    role = models.CharField(
        max_length=16, choices=Role.choices, blank=True, db_default="", help_text="What the rules last gave."
    )
    suspended = models.BooleanField(
        default=False,
        db_default=False,
        help_text="The account is deactivated until the rules admit it again.",
    )

    class Meta:
        verbose_name_plural = "identities"
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="identity_once")]

    def __str__(self) -> str:
        return f"{self.user} at {self.issuer}"
