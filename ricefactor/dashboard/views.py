"""What page views share: who is asking, and how a refusal reaches them."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, QueryDict

from executor.code import ExecutorError
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.lib.errors import Forbidden, NotFound, Refusal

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
    except (Refusal, ExecutorError) as refusal:
        messages.error(request, str(refusal))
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
        form.add_error(None, str(refusal))


def posted(request: HttpRequest) -> QueryDict | None:
    """What to bind a form to: nothing unless the request is a POST."""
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
