"""Base classes for the Django admin."""

from typing import Any

from django.contrib import admin
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse

from executor.code import ExecutorError
from ricefactor.accounts.models import User
from ricefactor.dashboard.views import refusals_on
from ricefactor.lib.errors import Forbidden, NotFound, Refusal

admin.site.site_header = admin.site.site_title = "Rice Factor admin"


def acting_user(request: HttpRequest) -> User:
    """Return the signed-in user."""
    assert isinstance(request.user, User)
    return request.user


class ActionAdmin(admin.ModelAdmin[Any]):
    """An admin that saves through actions and shows their refusals. The audit log needs its rows to stay."""

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except (Forbidden, NotFound):
            raise
        except (Refusal, ExecutorError) as refusal:
            # Everything was rolled back. The second pass shows the form as it was typed, with the refusal.
            vars(request)["refusal"] = refusal
            return super().changeform_view(request, *args, **kwargs)

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, *args, **kwargs)
        if (refusal := vars(request).get("refusal")) is None:
            return form

        def clean(refused: BaseForm) -> None:
            form.clean(refused)
            with refusals_on(refused):
                raise refusal

        return type(form)(form.__name__, (form,), {"clean": clean})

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
