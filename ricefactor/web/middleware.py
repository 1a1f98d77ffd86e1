"""What holds for every page: sign-in, a strict content security policy, and readable refusals."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from executor.code.errors import ExecutorError
from ricefactor.errors import Refusal
from ricefactor.web.admission import refusal_response

API_PREFIX = "/api/v1/"
_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
#: Swagger UI sets styles from its script.
_DOCS_POLICY = f"{_POLICY}; style-src 'self' 'unsafe-inline'"

View = Callable[[HttpRequest], HttpResponseBase]


def refuse_unknown_hosts(get_response: View) -> View:
    """Give the API's callers a refusal where Django would show them its page for a bad host name."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        try:
            if request.path.startswith(API_PREFIX):
                request.get_host()
        except DisallowedHost:
            message = (
                f"This server does not answer to the host name “{request.headers.get('Host', '')[:260]}”. "
                "Start it with that address in RICEFACTOR_URL, or the name in RICEFACTOR_ALLOWED_HOSTS."
            )
            return refusal_response(Refusal("HOST_NOT_ALLOWED", message), 400)
        return get_response(request)

    return middleware


def content_security_policy(get_response: View) -> View:
    """Allow only this site's own files to run or load, unless the view chose a policy."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        policy = _DOCS_POLICY if request.path == f"{API_PREFIX}docs" else _POLICY
        response.setdefault("Content-Security-Policy", policy)
        return response

    return middleware


class SignInRequired(LoginRequiredMiddleware):
    """Every view needs sign-in unless marked `login_not_required`. The API checks tokens itself."""

    def process_view(self, request: HttpRequest, *view: Any, **more: Any) -> Any:
        if request.path.startswith(API_PREFIX):
            return None
        return super().process_view(request, *view, **more)


class RefusalPage(MiddlewareMixin):
    """Shows a refusal that a view did not handle itself."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if response.status_code != 405 or not request.path.startswith(API_PREFIX):
            return response
        # Ninja answers a wrong method in plain text, before any of its exception handlers.
        refusal = Refusal("METHOD_NOT_ALLOWED", f"This route takes {response['Allow']}.")
        reply = refusal_response(refusal, response.status_code)
        reply["Allow"] = response["Allow"]
        return reply

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, ExecutorError):
            error = Refusal(error.code, str(error))
        if not isinstance(error, Refusal):
            return None
        heading = {403: "Not allowed", 404: "Not found"}.get(error.status, "That cannot be done")
        return render(
            request, "error.html", {"heading": heading, "message": error.message}, status=error.status
        )
