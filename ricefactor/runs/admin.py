"""Runs, their logs and workers in the Django admin."""

from django.contrib import admin

from ricefactor.dashboard.admin import ReadOnlyAdmin
from ricefactor.runs.models import LogLine, Run, Worker


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    """What ran, where and with what result."""

    list_display = ["title", "kind", "status", "repository", "worker", "created_at"]
    list_filter = ["status", "repository"]
    list_select_related = ["repository"]
    search_fields = ["title"]
    ordering = ["-created_at"]


@admin.register(LogLine)
class LogLineAdmin(ReadOnlyAdmin):
    """Raw log lines; a run's page is the place to read them."""

    list_display = ["run", "seq", "level", "text"]


@admin.register(Worker)
class WorkerAdmin(ReadOnlyAdmin):
    """Workers as they last reported."""

    list_display = ["name", "queues", "started_at", "expires_at"]
