"""Checks in the Django admin. Settings are saved through the same actions as everywhere else."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from ricefactor.checks import configuration
from ricefactor.checks.evidence import kinds
from ricefactor.checks.forms import EnvironmentForm
from ricefactor.checks.models import (
    Baseline,
    BranchFile,
    Check,
    Consent,
    Environment,
    Examination,
    Walkthrough,
)
from ricefactor.dashboard.admin import ActionAdmin, ReadOnlyAdmin, acting_user


def _values(form: Any) -> dict[str, Any]:
    return {name: value for name, value in form.cleaned_data.items() if name not in ("repository", "name")}


class _NamedAdmin(ActionAdmin):
    """Results refer to these by repository and name, so they may be deleted but not renamed."""

    list_filter = ["repository"]
    actions = None

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["repository", "name"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return acting_user(request).is_admin and not (obj and obj.file_id)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and not (obj and obj.file_id)


@admin.register(Check)
class CheckAdmin(_NamedAdmin):
    """Saving one runs it on the open proposals."""

    list_display = ["name", "repository", "command", "required"]

    def save_model(self, request: HttpRequest, obj: Check, form: Any, change: bool) -> None:
        obj.pk = configuration.save_check(acting_user(request), obj.repository, obj.name, **_values(form)).pk

    def delete_model(self, request: HttpRequest, obj: Check) -> None:
        configuration.remove_check(acting_user(request), obj.repository, obj.name)


@admin.register(Walkthrough)
class WalkthroughAdmin(_NamedAdmin):
    """Saving one runs it on the open proposals."""

    list_display = ["name", "repository"]

    def save_model(self, request: HttpRequest, obj: Walkthrough, form: Any, change: bool) -> None:
        obj.pk = configuration.save_walkthrough(
            acting_user(request), obj.repository, obj.name, obj.plan, obj.required
        ).pk

    def delete_model(self, request: HttpRequest, obj: Walkthrough) -> None:
        configuration.remove_walkthrough(acting_user(request), obj.repository, obj.name)


@admin.register(Environment)
class EnvironmentAdmin(ActionAdmin):
    """Saving one tries the open proposals again."""

    list_display = ["repository", "setup_command", "serve_command", "allow_unsandboxed"]
    form = EnvironmentForm
    fields = ["repository", *EnvironmentForm.Meta.fields]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["repository"] if obj else []

    def save_model(self, request: HttpRequest, obj: Environment, form: Any, change: bool) -> None:
        obj.pk = configuration.save_environment(acting_user(request), obj.repository, **_values(form)).pk


@admin.register(*(kind.model for kind in kinds()))
class TrialAdmin(ReadOnlyAdmin):
    """Every result, including those that a later one replaced."""

    list_display = ["name", "artifact", "status", "current", "created_at"]
    list_filter = ["status", "current"]
    ordering = ["-pk"]


@admin.register(Consent)
class ConsentAdmin(ReadOnlyAdmin):
    """Who let which code run with less protection."""

    list_display = ["artifact", "kind", "user", "created_at"]
    ordering = ["-pk"]


admin.site.register(Examination, ReadOnlyAdmin)


admin.site.register([Baseline, BranchFile], ReadOnlyAdmin)
