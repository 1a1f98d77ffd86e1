"""Running processes in the Django admin."""

from django.contrib import admin

from ricefactor.dashboard.admin import ReadOnlyAdmin
from ricefactor.ops.models import Process

admin.site.register(Process, ReadOnlyAdmin, list_display=["name", "role", "redis", "storage", "expires_at"])
