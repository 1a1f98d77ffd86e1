"""How a repository's proposals are tried, and what each try showed."""

from pathlib import Path

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from ricefactor.accounts.models import User
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.repos.models import Repository
from ricefactor.runs.models import Run

_NAME = RegexValidator(r"\A\w[\w.: -]*\Z", "Use letters, digits, spaces, '.', ':', '-' and '_'.")
_COMMAND_LENGTH = 20_000


def store_path() -> Path:
    """Where this machine keeps scratch copies and cached set-ups. All of it can be made again."""
    return Path(settings.RICEFACTOR_HOME) / "cache" / "checks"


def validate_plan(payload: object) -> None:
    """Refuse what is not a BrowserPlan that can run with nobody there."""
    from executor.browser import BrowserError, parse_plan

    try:
        plan = parse_plan(payload)
    except BrowserError as error:
        raise ValidationError(str(error)) from None
    if plan.secrets or plan.login:
        raise ValidationError(
            "A walkthrough cannot use secrets or a saved login: the app is unapproved code."
        )


class Environment(models.Model):
    """How a repository's code is set up and served. With no row, the defaults hold."""

    repository = models.OneToOneField(Repository, on_delete=models.CASCADE, related_name="environment")
    setup_command = models.TextField(
        "set-up command",
        blank=True,
        max_length=_COMMAND_LENGTH,
        help_text="Installs dependencies, with the network, such as npm ci. Its result is cached.",
    )
    setup_inputs = models.TextField(
        "set-up inputs",
        blank=True,
        max_length=_COMMAND_LENGTH,
        help_text="Set up again when these change, one glob a line. Empty: manifests and lock files.",
    )
    serve_command = models.TextField(
        blank=True, max_length=_COMMAND_LENGTH, help_text="Serves the app on $PORT, for walkthroughs."
    )
    memory_mb = models.PositiveIntegerField(
        "memory limit (MB)", default=4096, validators=[MinValueValidator(128), MaxValueValidator(2**20)]
    )
    allow_unsandboxed = models.BooleanField(
        "run without a sandbox where there is none",
        default=False,
        help_text="Every proposal's code then runs with this server's rights, before anyone has read it.",
    )

    def __str__(self) -> str:
        return f"Environment of {self.repository}"

    @classmethod
    def of(cls, repository: Repository) -> "Environment":
        """The repository's row, or the defaults."""
        return cls.objects.filter(repository=repository).first() or cls(repository=repository)


class Check(models.Model):
    """A shell command that every proposed change is tried with."""

    repository = models.ForeignKey(Repository, on_delete=models.CASCADE, related_name="checks")
    name = models.CharField(max_length=100, validators=[_NAME])
    command = models.TextField(max_length=_COMMAND_LENGTH, help_text="A shell command; exit status 0 passes.")
    required = models.BooleanField(default=True, help_text="A failure blocks approval.")
    timeout = models.PositiveIntegerField(
        "time limit (seconds)", default=600, validators=[MinValueValidator(1), MaxValueValidator(86_400)]
    )

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["repository", "name"], name="check_name_once")]

    def __str__(self) -> str:
        return self.name


class Walkthrough(models.Model):
    """A BrowserPlan that is run through the app before and after every proposed change."""

    repository = models.ForeignKey(Repository, on_delete=models.CASCADE, related_name="walkthroughs")
    name = models.CharField(max_length=100, validators=[_NAME])
    plan = models.JSONField(validators=[validate_plan], help_text="A BrowserPlan's payload: hosts and steps.")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["repository", "name"], name="walkthrough_name_once")]

    def __str__(self) -> str:
        return self.name


class Trial(models.Model):
    """One try of one digest on one tree. Trying again adds a row, and the old one stops being current."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        PASSED = "passed"
        FAILED = "failed"

    ACTIVE = (Status.QUEUED, Status.RUNNING)

    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64)
    tree = models.CharField(
        max_length=64, blank=True, help_text="The repository that the change was tried on."
    )
    current = models.BooleanField(default=True)
    status = models.CharField(max_length=16, choices=Status.choices, default=Status.QUEUED)
    output = models.TextField(blank=True)
    error_code = models.CharField(max_length=50, blank=True)
    sandboxed = models.BooleanField(default=True)
    run = models.ForeignKey(Run, null=True, blank=True, on_delete=models.SET_NULL, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.name}: {self.status}"

    @property
    def is_active(self) -> bool:
        """Whether its outcome is still to come."""
        return self.status in self.ACTIVE


class CheckResult(Trial):
    """What a check said about a change."""

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="check_results")
    command = models.TextField()
    required = models.BooleanField()
    seconds = models.FloatField(null=True, blank=True)
    fails_on_base = models.BooleanField(default=False)
    overridden_by = models.ForeignKey(User, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    override_reason = models.TextField(blank=True)

    @property
    def blocks(self) -> bool:
        """Whether it stands in the way of approval."""
        return self.required and self.status == self.Status.FAILED and self.overridden_by_id is None


class Comparison(Trial):
    """What a walkthrough showed before and after a change."""

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="comparisons")
    report = models.JSONField(default=dict, blank=True, help_text="A `schemas.Report`.")

    def image_path(self, name: str) -> str:
        """Where one of its screenshots is in the default storage."""
        return f"comparisons/{self.pk}/{name}"


class Examination(models.Model):
    """When a revision that is too large to examine within its request was handed to a worker."""

    revision = models.OneToOneField(Revision, on_delete=models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Examination of {self.revision}"


class Consent(models.Model):
    """A person's say-so that one digest's code may run with less protection than usual."""

    class Kind(models.TextChoices):
        UNSANDBOXED = "unsandboxed", "run without a sandbox"
        SETUP = "setup", "run its own set-up, with the network"

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="consents")
    digest = models.CharField(max_length=64)
    kind = models.CharField(max_length=16, choices=Kind.choices)
    user = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.user} let it {self.get_kind_display()}"
