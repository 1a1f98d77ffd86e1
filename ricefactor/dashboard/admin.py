"""Base classes for the Django admin."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from ricefactor.accounts.models import User
from ricefactor.dashboard.views import reporting

admin.site.site_header = admin.site.site_title = "Rice Factor admin"


def acting_user(request: HttpRequest) -> User:
    """Return the signed-in user."""
    assert isinstance(request.user, User)
    return request.user


class ActionAdmin(admin.ModelAdmin[Any]):
    """An admin that saves through actions and shows their refusals. The audit log needs its rows to stay."""

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with reporting(request):
            return super().changeform_view(request, *args, **kwargs)
        return redirect(request.path)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ReadOnlyAdmin(admin.ModelAdmin[Any]):
    """For history, and for rows that only an action may change."""

    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
