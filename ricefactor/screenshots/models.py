"""Screenshots, the names that make some of them baselines, and the notes drawn on them."""

from typing import Self

from django.db import models

from ricefactor.accounts.models import User
from ricefactor.repos.models import Repository, access_filter


def watchable_by(user: User) -> models.Q:
    """Filter rows by `owner` and `repository`. Agents see only their own, as a page may be signed in."""
    allowed = access_filter(user, owner="owner")
    return allowed if user.can_review else allowed & models.Q(owner=user)


def action_label(action: str) -> str:
    """Turn an action's name into a label: `GET_DOM` becomes "Get DOM"."""
    return action.replace("_", " ").capitalize().replace("dom", "DOM").replace("url", "URL")


class ScreenshotQuerySet(models.QuerySet["Screenshot"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(watchable_by(user))

    def disposable(self) -> Self:
        """Filter to screenshots that clean-up may remove: not evidence, not a baseline and without notes."""
        return self.filter(kept=False, baselines=None, annotations=None)


class Screenshot(models.Model):
    """One image in the default storage."""

    key = models.CharField(max_length=200, unique=True, help_text="The screenshotId of the API.")
    session_id = models.CharField(max_length=64)
    source_title = models.CharField(max_length=300, help_text="What took it, such as a session or a check.")
    source_url = models.CharField(max_length=300)
    owner = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+", db_index=False)
    repository = models.ForeignKey(
        Repository, null=True, blank=True, on_delete=models.PROTECT, related_name="+", db_index=False
    )
    action = models.CharField(max_length=32)
    page_url = models.TextField(blank=True)
    page_title = models.CharField(max_length=300, blank=True)
    file = models.FileField(max_length=400)
    thumbnail = models.FileField(max_length=400, blank=True)
    format = models.CharField(max_length=8)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    size = models.PositiveIntegerField(help_text="In bytes.")
    full_page = models.BooleanField()
    truncated = models.BooleanField(help_text="The page went on beyond the image.")
    text = models.TextField(blank=True, help_text="What OCR read.")
    text_read = models.BooleanField(default=False)
    kept = models.BooleanField(default=False, help_text="It backs an approval, so clean-up leaves it.")
    created_at = models.DateTimeField()

    objects = ScreenshotQuerySet.as_manager()

    class Meta:
        # No index starts with the repository, or the database would use it and then sort every visible row.
        indexes = [
            models.Index(fields=["created_at", "id"]),
            *(
                models.Index(fields=[field, "created_at", "id"])
                for field in ("session_id", "action", "owner")
            ),
            models.Index(
                fields=["created_at"], condition=models.Q(text_read=False), name="screenshot_unread"
            ),
        ]

    def __str__(self) -> str:
        return self.page_title or self.page_url or self.key

    def get_absolute_url(self) -> str:
        return f"/screenshots/{self.key}/"

    @property
    def image_url(self) -> str:
        """Where a signed-in browser gets the image."""
        return f"{self.get_absolute_url()}image"

    @property
    def action_label(self) -> str:
        return action_label(self.action)


class Baseline(models.Model):
    """The screenshot that ASSERT_SCREENSHOT compares with, by name, within a repository."""

    name = models.CharField(max_length=200)
    repository = models.ForeignKey(
        Repository, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    screenshot = models.ForeignKey(Screenshot, on_delete=models.PROTECT, related_name="baselines")
    set_by = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+")
    set_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["repository", "name"], name="baseline_once"),
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(repository=None), name="baseline_once_without_repository"
            ),
        ]

    def __str__(self) -> str:
        return self.name


class Annotation(models.Model):
    """A note on a rectangle of a screenshot, in the image's pixels."""

    screenshot = models.ForeignKey(Screenshot, on_delete=models.CASCADE, related_name="annotations")
    author = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+")
    x = models.PositiveIntegerField()
    y = models.PositiveIntegerField()
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    text = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.text[:60]
