"""Helpers for page views: reading the request, and showing a refusal to the user."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict

from executor.code import ExecutorError
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.lib.errors import Forbidden, Invalid, NotFound, Refusal

REFUSED_FORM = "refused_form"
#: The fields that are kept after a refusal. They go into the session, so none may ever hold a secret.
_TYPED = {"reason", "text", "title", "description", "body", "name", "hosts", "path"}
_TYPED |= {"agent", "repo", "repository", "reviewer", "user", "x", "y", "width", "height"}
_LONGEST_TEXT = 40_000
_LONGEST_PARAMETER = 200
P = ParamSpec("P")


class PageRequest(HttpRequest):
    """A request that has passed the sign-in middleware."""

    user: User


@contextmanager
def reporting(request: HttpRequest, success: str = "") -> Iterator[None]:
    """Show the block's success or refusal as a toast. Lack of access still gives an error page.

    After a refusal, the next page puts what was typed back into its form: see the tags `retyped` and
    `refused_form`.
    """
    try:
        yield
    except (Forbidden, NotFound):
        raise
    except (Refusal, ExecutorError) as refusal:
        messages.error(request, _field_and_message(refusal)[1])
        typed = {name: storable(request.POST[name], _LONGEST_TEXT) for name in _TYPED if name in request.POST}
        request.session[REFUSED_FORM] = {request.path: typed}
    else:
        if success:
            messages.success(request, success)


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """Put a refusal on the validated form, so that it can be shown again with what was typed."""
    try:
        yield
    except Forbidden:
        raise
    except (Refusal, ExecutorError) as refusal:
        field, message = _field_and_message(refusal)
        form.add_error(field if field in form.fields else None, message)


def _field_and_message(refusal: Exception) -> tuple[str, str]:
    """Split a refusal into the name of the faulty field, if it starts with one, and the message."""
    named = re.fullmatch(r"([a-z_]+): (.)(.*)", str(refusal), re.DOTALL)
    if (
        named and isinstance(refusal, Invalid) and refusal.code != "INVALID_RECIPE"
    ):  # A recipe's error starts with a path, not a field.
        return named[1], named[2].upper() + named[3]
    return "", str(refusal)


def for_script(action: Callable[P, None]) -> Callable[P, HttpResponse]:
    """Make a view for a form that JavaScript submits. It answers 204, or the refusal as JSON."""

    @wraps(action)
    def view(*args: P.args, **kwargs: P.kwargs) -> HttpResponse:
        try:
            action(*args, **kwargs)
        except (Refusal, ExecutorError) as refusal:
            error = {"code": refusal.code, "message": _field_and_message(refusal)[1]}
            return JsonResponse({"error": error}, status=getattr(refusal, "status", 409))
        return HttpResponse(status=204)

    return view


def cleaned(form: BaseForm) -> dict[str, Any]:
    """Return the cleaned data of a form of hidden fields. Refuse it if it is invalid."""
    if not form.is_valid():
        raise Invalid("INVALID_REQUEST", form.errors.as_text())
    return form.cleaned_data


def posted(request: HttpRequest) -> QueryDict | None:
    """Return the data to bind a form to, or None unless the request is a POST."""
    return request.POST if request.method == "POST" else None


def typed_text(request: HttpRequest, name: str) -> str:
    """A posted textarea, without the carriage returns that browsers add."""
    return request.POST.get(name, "").replace("\r\n", "\n")


def parameter(request: HttpRequest, name: str) -> str:
    """A query parameter that is safe to filter by; empty when absent."""
    return storable(request.GET.get(name, "").strip()[:_LONGEST_PARAMETER])


def is_live_refresh(request: HttpRequest) -> bool:
    """Whether only the page's `data-live` parts will be used, so that costly others can be left out."""
    return "X-Live" in request.headers
