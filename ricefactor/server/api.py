"""The JSON API: it mounts each app's router, and gives every refusal the same shape."""

import logging
from importlib import import_module
from importlib.util import find_spec

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.signals import got_request_exception
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from executor.code import ExecutorError
from ricefactor.lib.errors import DatabaseUnavailable, Invalid, NotFound, Refusal, Unauthenticated
from ricefactor.web.admission import refusal_response
from ricefactor.web.api import BoundedParser, TokenAuth

api = NinjaAPI(
    title="Rice Factor",
    version="1",
    description="Propose changes, browser sessions and builds; decide on them; follow what runs. "
    'A refusal is a 4xx status with `{"error": {"code", "message"}}`.',
    auth=TokenAuth(),
    parser=BoundedParser(),
    urls_namespace="api",
)
# All are loaded first, since one path belongs to one router, and a later app may add a method to it.
for _module in [import_module(f"{app}.api") for app in settings.RICEFACTOR_APPS if find_spec(f"{app}.api")]:
    api.add_router("", _module.router)


@api.exception_handler(Refusal)
def _refusal(request: HttpRequest, error: Refusal) -> HttpResponse:
    return refusal_response(error)


@api.exception_handler(ExecutorError)
def _executor_error(request: HttpRequest, error: ExecutorError) -> HttpResponse:
    return refusal_response(Invalid(error.code, str(error)))


@api.exception_handler(AuthenticationError)
def _unauthenticated(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return refusal_response(Unauthenticated())


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    def field(location: tuple[object, ...]) -> str:
        named = location[2:] if location[0] == "body" else location[1:]
        return ".".join(map(str, named)) or "body"

    faults = (f"{field(fault['loc'])}: {fault['msg']}" for fault in error.errors[:10])
    return refusal_response(Invalid("INVALID_REQUEST", "; ".join(faults)))


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    if isinstance(error.__cause__, Refusal):
        return refusal_response(error.__cause__)
    cause = f" ({error.__cause__})" if error.__cause__ else ""
    return refusal_response(Invalid("INVALID_REQUEST", f"{error}{cause}"), error.status_code)


@api.exception_handler(OperationalError)
@api.exception_handler(InterfaceError)
def _unavailable(request: HttpRequest, error: Exception) -> HttpResponse:
    return refusal_response(DatabaseUnavailable())


@api.exception_handler(Exception)
def _crashed(request: HttpRequest, error: Exception) -> HttpResponse:
    if isinstance(error, MemoryError):
        return refusal_response(
            Refusal("OUT_OF_MEMORY", "The server is short of memory; try again later."), 503
        )
    got_request_exception.send(sender=None, request=request)
    logging.getLogger("django.request").exception("%s failed", request.path)
    return refusal_response(Refusal("INTERNAL_ERROR", "Rice Factor failed; its log has the cause."), 500)


@api.exception_handler(Http404)
@csrf_exempt
@login_not_required
def not_found(request: HttpRequest, error: Exception | None = None) -> HttpResponse:
    """The answer to a path under the API that leads nowhere."""
    return refusal_response(NotFound("There is nothing at this path; /api/v1/docs lists the routes."))
