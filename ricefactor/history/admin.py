"""The audit trail in the Django admin, for reading only."""

from django.contrib import admin

from ricefactor.audit.models import AuditEntry, Chain
from ricefactor.dashboard.admin import ReadOnlyAdmin


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin):
    list_display = ["timestamp", "repository", "seq", "actor", "action", "status", "summary"]
    list_filter = ["status", "repository"]
    list_select_related = ["repository"]
    search_fields = ["summary", "actor", "=subject_id"]


@admin.register(Chain)
class ChainAdmin(ReadOnlyAdmin):
    list_display = ["id", "seq", "hash", "mirrored_seq"]
