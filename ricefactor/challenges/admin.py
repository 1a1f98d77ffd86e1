"""The challenger's calls and findings in the Django admin. `checks.admin` lists the challenges."""

from django.contrib import admin

from ricefactor.challenges.models import ChallengerCall, ChallengerFinding
from ricefactor.dashboard.admin import ReadOnlyAdmin


@admin.register(ChallengerCall)
class CallAdmin(ReadOnlyAdmin):
    """Each call of the agent, with its prompt, its answer and its cost."""

    list_display = ["agent", "artifact", "ending", "cost_usd", "created_at"]
    list_filter = ["ending"]
    list_select_related = ["artifact"]
    ordering = ["-pk"]


@admin.register(ChallengerFinding)
class FindingAdmin(ReadOnlyAdmin):
    list_display = ["claim", "artifact", "kind", "state", "created_at"]
    list_filter = ["state", "kind"]
    list_select_related = ["artifact"]
    ordering = ["-pk"]
