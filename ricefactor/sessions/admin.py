"""Sessions in the Django admin, where admins also allow hosts and store secrets."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from ricefactor.approvals.admin import ProposalAdmin
from ricefactor.dashboard.admin import ReadOnlyAdmin, acting_user
from ricefactor.sessions import access
from ricefactor.sessions.access_views import SecretForm
from ricefactor.sessions.models import (
    AllowedHost,
    PlanLogin,
    SavedLogin,
    Secret,
    Session,
    SessionRequest,
    Step,
)

admin.site.register(SessionRequest, ProposalAdmin)
admin.site.register(PlanLogin, ReadOnlyAdmin)


@admin.register(Session)
class SessionAdmin(ReadOnlyAdmin):
    list_display = ["title", "owner", "repository", "status", "step_count", "created_at"]
    list_filter = ["status"]
    exclude = ["sealed_secrets", "video", "trace"]


@admin.register(Step)
class StepAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "session", "number", "success", "created_at"]


class GrantAdmin(admin.ModelAdmin[Any]):
    """Saves and deletes through the actions, so that the audit trail has it."""

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        access.save_grant(acting_user(request), obj)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        access.remove_grant(acting_user(request), obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for grant in queryset:
            self.delete_model(request, grant)


@admin.register(AllowedHost)
class AllowedHostAdmin(GrantAdmin):
    list_display = ["__str__", "repository"]


@admin.register(Secret)
class SecretAdmin(GrantAdmin):
    form = SecretForm
    fields = ["name", "value", "hosts", "repository"]
    list_display = ["name", "hosts", "repository"]


@admin.register(SavedLogin)
class SavedLoginAdmin(GrantAdmin):
    list_display = ["name", "owner", "hosts", "saved_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
