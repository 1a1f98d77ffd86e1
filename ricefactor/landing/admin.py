"""Landings in the Django admin, where they can be read but not changed."""

from django.contrib import admin

from ricefactor.dashboard.admin import ReadOnlyAdmin
from ricefactor.landing.models import Landing


@admin.register(Landing)
class LandingAdmin(ReadOnlyAdmin):
    list_display = ["artifact", "branch", "state"]
    list_filter = ["state"]
    list_select_related = ["artifact"]
