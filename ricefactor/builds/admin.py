"""Builds in the Django admin."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from ricefactor.approvals.admin import ProposalAdmin
from ricefactor.builds.models import (
    Agent,
    Build,
    BuildRecipe,
    BuildRound,
    OwnKey,
    RecipeMemory,
    RefusedHost,
    TaskEntry,
)
from ricefactor.dashboard.admin import ReadOnlyAdmin

admin.site.register(Build, ProposalAdmin)


@admin.register(BuildRecipe)
class BuildRecipeAdmin(ReadOnlyAdmin):
    """How each recipe fared in each build."""

    list_display = ["name", "status", "build"]
    list_filter = ["status"]
    ordering = ["-pk"]


@admin.register(BuildRound)
class BuildRoundAdmin(ReadOnlyAdmin):
    """Every call of an agent."""

    list_display = ["recipe", "role", "seconds", "cost_usd", "build", "created_at"]
    list_filter = ["role"]
    ordering = ["-pk"]


@admin.register(TaskEntry)
class TaskEntryAdmin(ReadOnlyAdmin):
    """What tasks' agents said and did."""

    list_display = ["__str__", "status", "build", "created_at"]
    list_filter = ["kind"]
    ordering = ["-pk"]


@admin.register(RefusedHost)
class RefusedHostAdmin(ReadOnlyAdmin):
    """The hosts that tasks' agents were refused, and who allowed them."""

    list_display = ["host", "build", "allowed_by"]
    ordering = ["-pk"]


@admin.register(RecipeMemory)
class RecipeMemoryAdmin(ReadOnlyAdmin):
    """Removing one has its recipe built afresh."""

    list_display = ["name", "repository"]
    exclude = ["state"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True


@admin.register(OwnKey)
class OwnKeyAdmin(ReadOnlyAdmin):
    """Who keeps a key for which agent. The key itself is never shown."""

    list_display = ["person", "agent_name", "is_sign_in", "model_url", "saved_at"]
    list_select_related = ["person"]


@admin.register(Agent)
class AgentAdmin(ReadOnlyAdmin):
    """They are added and removed on the command line."""

    list_display = ["name", "preset", "model_url", "provider_tools"]
