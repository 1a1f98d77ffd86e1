"""The inbox's table in the Django admin."""

from django.contrib import admin

from ricefactor.dashboard.admin import ReadOnlyAdmin
from ricefactor.inbox.models import SeenCaution


@admin.register(SeenCaution)
class SeenCautionAdmin(ReadOnlyAdmin):
    list_display = ["proposal", "user", "caution"]
    list_select_related = ["proposal", "user"]
