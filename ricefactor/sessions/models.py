"""Sessions, their steps, and what lets them start: requests, allowed hosts, secrets and saved logins."""

import uuid
import zlib
from typing import Self

from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from executor.browser import HostPattern, check_name
from ricefactor.accounts.models import User
from ricefactor.approvals.models import Proposal
from ricefactor.artifacts.models import Artifact
from ricefactor.repos.models import Repository
from ricefactor.runs.models import Run
from ricefactor.screenshots.models import Screenshot, watchable_by

_INPUT = (
    "CLICK_ELEMENT", "INPUT_TEXT", "TYPE_TEXT", "PRESS_KEY", "SELECT_OPTION", "CHECK", "UNCHECK",
    "UPLOAD_FILE", "DRAG", "EVALUATE", "ASK_PERSON",
)  # fmt: skip
_BEFORE_INPUT = (
    "SELECTOR_NOT_FOUND",
    "SELECTOR_AMBIGUOUS",
    "INVALID_SELECTOR",
    "VARIABLE_NOT_FOUND",
    "VARIABLE_CYCLE",
)


def validate_hosts(text: str) -> None:
    """Host patterns, separated by white space."""
    for host in text.split():
        try:
            HostPattern.parse(host)
        except ValueError as error:
            raise ValidationError(str(error)) from None


def validate_secret_name(name: str) -> None:
    """A name that `${...}` can refer to."""
    try:
        check_name(name)
    except ValueError as error:
        raise ValidationError(str(error)) from None


class SessionQuerySet(models.QuerySet["Session"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(watchable_by(user))


class Session(models.Model):
    """One isolated browser context. An active one holds a unique `slot`, which limits their total number."""

    class Status(models.TextChoices):
        PENDING = "pending"
        ACTIVE = "active"
        CLOSED = "closed"
        EXPIRED = "expired"
        REJECTED = "rejected"
        FAILED = "failed"
        CRASHED = "crashed"

    OPEN = (Status.PENDING, Status.ACTIVE)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    title = models.CharField(max_length=300)
    owner = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+")
    repository = models.ForeignKey(
        Repository, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    workflow_id = models.CharField(max_length=200, blank=True, db_index=True)
    plan = models.ForeignKey(
        Artifact, null=True, blank=True, on_delete=models.PROTECT, related_name="browser_sessions"
    )
    saved_as = models.ForeignKey(
        Artifact, null=True, blank=True, on_delete=models.PROTECT, related_name="recorded_sessions"
    )
    options = models.JSONField(help_text="Its hosts, browser, viewport and so on.")
    secret_names = models.JSONField(default=list, blank=True)
    sealed_secrets = models.TextField(blank=True, help_text="The values its owner supplied, until it starts.")
    login = models.CharField(max_length=100, blank=True)
    status = models.CharField(max_length=16, choices=Status.choices, default=Status.PENDING)
    error_code = models.CharField(max_length=50, blank=True)
    error = models.TextField(blank=True)
    slot = models.PositiveIntegerField(null=True, blank=True, unique=True)
    run = models.ForeignKey(
        Run, null=True, blank=True, on_delete=models.SET_NULL, related_name="browser_sessions"
    )
    worker = models.CharField(max_length=200, blank=True, help_text="The process that has its browser.")
    step_count = models.PositiveIntegerField(default=0)
    video = models.FileField(max_length=400, blank=True)
    trace = models.FileField(max_length=400, blank=True)
    downloads = models.JSONField(default=list, blank=True, help_text="Each one's name, and its stored file.")
    asked = models.CharField(max_length=500, blank=True, help_text="What a person is wanted for.")
    controller = models.ForeignKey(User, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    tried = models.ForeignKey(
        Artifact,
        null=True,
        blank=True,
        on_delete=models.PROTECT,
        related_name="+",
        help_text="Whose app it shows.",
    )
    tried_digest = models.CharField(max_length=64, blank=True)
    tries_base = models.BooleanField(default=False, help_text="The app is served without the change.")
    gestures = models.JSONField(default=list, blank=True, help_text="What was done in a trial, as commands.")
    sealed_passwords = models.TextField(blank=True, editable=False, help_text="Those that `gestures` type.")
    created_at = models.DateTimeField(default=timezone.now)
    last_activity = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    objects = SessionQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["created_at", "id"]),
            models.Index(fields=["status", "created_at", "id"]),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return f"/sessions/{self.id}/"

    @property
    def hosts(self) -> list[str]:
        """The hosts that it may reach."""
        return list(self.options["hosts"])

    @property
    def is_open(self) -> bool:
        """Whether it has yet to end."""
        return self.status in self.OPEN

    def may_have_acted(self) -> bool:
        """Whether it gave input to a page. A worker that was lost may have, without recording the step."""
        errors = self.steps.filter(action__in=_INPUT).values_list("error", flat=True)
        acted = any(not error or error["code"] not in _BEFORE_INPUT for error in errors)
        return acted or self.error_code == "WORKER_LOST"


class SessionRequest(Proposal):
    """The proposal for a session that has to wait for approval. It has the same id as the session."""

    session = models.OneToOneField(Session, on_delete=models.PROTECT, related_name="request")

    def get_absolute_url(self) -> str:
        return f"/sessions/{self.id}/"


class Step(models.Model):
    """One command and its result, with secrets removed. Each command inside a BATCH is its own step."""

    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="steps", db_index=False)
    number = models.PositiveIntegerField()
    action = models.CharField(max_length=32)
    description = models.TextField()
    replay = models.JSONField(
        null=True, blank=True, help_text="The command that a saved plan repeats for it."
    )
    success = models.BooleanField()
    error = models.JSONField(null=True, blank=True)
    metadata = models.JSONField()
    duration = models.PositiveIntegerField(help_text="In milliseconds.")
    screenshot = models.ForeignKey(
        Screenshot, null=True, blank=True, on_delete=models.SET_NULL, related_name="steps"
    )
    compressed_dom = models.BinaryField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "number"], name="step_number_once")]
        indexes = [
            models.Index(
                fields=["created_at"], condition=models.Q(compressed_dom__isnull=False), name="step_with_dom"
            )
        ]

    def __str__(self) -> str:
        return self.description[:80]

    @property
    def dom(self) -> str | None:
        """The page after the step, or None once clean-up has removed it."""
        return None if self.compressed_dom is None else zlib.decompress(self.compressed_dom).decode()


class AllowedHost(models.Model):
    """Sessions that name only allowed hosts start without waiting for a reviewer."""

    hosts = models.TextField(
        validators=[validate_hosts], help_text="One a line, such as localhost:3000 or *.staging.example.com."
    )
    repository = models.ForeignKey(
        Repository,
        null=True,
        blank=True,
        on_delete=models.CASCADE,
        related_name="+",
        help_text="Empty: for all.",
    )

    def __str__(self) -> str:
        return ", ".join(self.hosts.split())


class Secret(models.Model):
    """A value that approved plans and sessions type as `${name}`, without their authors ever seeing it."""

    name = models.CharField(max_length=100, validators=[validate_secret_name])
    hosts = models.TextField(
        validators=[validate_hosts],
        help_text="One a line. A session that names any other host does not get it.",
    )
    repository = models.ForeignKey(
        Repository,
        null=True,
        blank=True,
        on_delete=models.CASCADE,
        related_name="+",
        help_text="Empty: for all.",
    )
    sealed_value = models.TextField(editable=False)

    def __str__(self) -> str:
        return self.name


class PlanLogin(models.Model):
    """Lets a plan that was recorded from another user's session use that user's login, until it is edited."""

    plan = models.OneToOneField(Artifact, on_delete=models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64)
    owner = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"{self.owner}'s login"


class SavedLogin(models.Model):
    """The cookies and storage of a signed-in session. Only its owner can use it, and only on its hosts."""

    owner = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    name = models.CharField(max_length=100)
    hosts = models.JSONField()
    sealed_state = models.TextField(editable=False)
    saved_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="login_name_once")]

    def __str__(self) -> str:
        return self.name
