"""Repositories in the Django admin."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from ricefactor.dashboard.admin import ActionAdmin, acting_user
from ricefactor.repos import actions
from ricefactor.repos.models import Repository


@admin.register(Repository)
class RepositoryAdmin(ActionAdmin):
    """The name is fixed once registered, since agents refer to it; the path can follow a move."""

    list_display = ["name", "place", "created_at"]
    fields = ["name", "path", "url", "members", "test_patterns", "mirror_audit"]
    filter_horizontal = ["members"]

    def get_readonly_fields(self, request: HttpRequest, obj: Repository | None = None) -> list[str]:
        return ["url", *(["name"] if obj else []), *(["path"] if obj and obj.is_remote else [])]

    def save_model(self, request: HttpRequest, obj: Repository, form: Any, change: bool) -> None:
        actor, data = acting_user(request), form.cleaned_data
        if not change:
            obj.pk = actions.add_repository(actor, obj.name, obj.path).pk
        obj.refresh_from_db()
        moved = change and "path" in form.changed_data
        if moved or {"test_patterns", "mirror_audit"} & set(form.changed_data):
            actions.update_repository(
                actor,
                obj,
                test_patterns=data["test_patterns"],
                mirror_audit=data["mirror_audit"],
                path=data["path"] if moved else None,
            )

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        wanted = set(form.cleaned_data["members"])
        for user in wanted ^ set(form.instance.members.all()):
            actions.set_access(acting_user(request), form.instance, user, allowed=user in wanted)
