"""What holds for every page: a strict content security policy, and readable refusals."""

from collections.abc import AsyncIterator, Callable, Iterator

from asgiref.sync import sync_to_async
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest
from django.db import InterfaceError, OperationalError
from django.http import (
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    StreamingHttpResponse,
)
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from executor.browser import VERDICT_HEADER, VIA
from executor.code import ExecutorError
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import DatabaseUnavailable, Refusal
from ricefactor.web.admission import refusal_response, token_holder, while_access_lasts

API_PREFIX = "/api/v1/"
PROBES = ("/healthz", "/readyz")
_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
#: Swagger UI sets styles from its script.
_DOCS_POLICY = f"{_POLICY}; style-src 'self' 'unsafe-inline'"

View = Callable[[HttpRequest], HttpResponseBase]


def refuse_browser_sessions(get_response: View) -> View:
    """Refuse requests from our own browser sessions. They carry a Via header that no page can remove."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if VIA in request.META.get("HTTP_VIA", ""):
            text = "Browser sessions may not open the dashboard."
            return HttpResponse(text, "text/plain", status=403, headers={VERDICT_HEADER: "blocked"})
        return get_response(request)

    return middleware


def prepare_for_sending(get_response: View) -> View:
    """Keep a slow download from holding a pooled database connection, or the whole reply in memory.

    Under ASGI, Django would read a streamed reply to its end before sending it, unless its iterator is async.
    """

    async def chunks_of(content: Iterator[bytes]) -> AsyncIterator[bytes]:
        while (chunk := await sync_to_async(lambda: next(content, None))()) is not None:
            yield chunk

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        release_connection()
        if isinstance(request, ASGIRequest) and isinstance(response, StreamingHttpResponse):
            content = response.streaming_content
            response.streaming_content = chunks_of(content) if isinstance(content, Iterator) else content
        return response

    return middleware


def refuse_unknown_hosts(get_response: View) -> View:
    """Give the API's callers a refusal where Django would show them its page for a bad host name."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path in PROBES:  # A load balancer asks for the machine's own address.
            request.META["HTTP_HOST"] = "localhost"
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


def recheck_after_waiting(get_response: View) -> View:
    """Keep an API request with `?wait=` from delivering news to someone whose access ended meanwhile."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not (request.path.startswith(API_PREFIX) and "wait" in request.GET):
            return get_response(request)
        try:
            with while_access_lasts(lambda: token_holder(request.headers)):
                return get_response(request)
        except Refusal as refusal:
            return refusal_response(refusal)
        except (OperationalError, InterfaceError):
            return refusal_response(DatabaseUnavailable())

    return middleware


def content_security_policy(get_response: View) -> View:
    """Allow only this site's own files to run or load, unless the view chose a policy."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        policy = _DOCS_POLICY if request.path == f"{API_PREFIX}docs" else _POLICY
        response.setdefault("Content-Security-Policy", policy)
        return response

    return middleware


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
        if isinstance(error, OperationalError | InterfaceError):
            return HttpResponse(str(DatabaseUnavailable()), "text/plain; charset=utf-8", status=503)
        if isinstance(error, ExecutorError):
            error = Refusal(error.code, str(error))
        if not isinstance(error, Refusal):
            return None
        heading = {403: "Not allowed", 404: "Not found"}.get(error.status, "That cannot be done")
        return render(
            request, "error.html", {"heading": heading, "message": error.message}, status=error.status
        )
