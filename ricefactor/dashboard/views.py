"""What page views share: who is asking, and how a refusal reaches them."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest

from ricefactor.accounts.models import User
from ricefactor.errors import Forbidden, NotFound, Refusal
from ricefactor.text import storable

_LONGEST_PARAMETER = 200


class PageRequest(HttpRequest):
    """A request that has passed the sign-in middleware."""

    user: User


@contextmanager
def reporting(request: HttpRequest, success: str = "") -> Iterator[None]:
    """Show how the actions in the block went as a toast. Lack of access still ends in an error page."""
    try:
        yield
    except (Forbidden, NotFound):
        raise
    except Refusal as refusal:
        messages.error(request, refusal.message)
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
    except Refusal as refusal:
        form.add_error(None, refusal.message)


def parameter(request: HttpRequest, name: str) -> str:
    """A query parameter that is safe to filter by; empty when absent."""
    return storable(request.GET.get(name, "").strip()[:_LONGEST_PARAMETER])


def is_live_refresh(request: HttpRequest) -> bool:
    """Whether only the page's `data-live` parts will be used, so that costly others can be left out."""
    return "X-Live" in request.headers
