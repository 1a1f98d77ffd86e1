"""Screenshots in the Django admin. They change on their own pages, through the actions."""

from django.contrib import admin

from ricefactor.dashboard.admin import ReadOnlyAdmin
from ricefactor.screenshots.models import Annotation, Baseline, Screenshot


@admin.register(Screenshot)
class ScreenshotAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "action", "source_title", "kept", "created_at"]
    search_fields = ["=key", "=session_id"]
    exclude = ["file", "thumbnail"]


@admin.register(Baseline)
class BaselineAdmin(ReadOnlyAdmin):
    list_display = ["name", "repository", "screenshot", "set_by", "set_at"]


@admin.register(Annotation)
class AnnotationAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "screenshot", "author", "created_at"]
