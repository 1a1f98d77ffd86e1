"""Keeps browser sessions out of the dashboard, under whatever name or port they find it."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase

from executor.browser.proxy import VERDICT_HEADER, VIA
from ricefactor.web.middleware import View


def refuse_browser_sessions(get_response: View) -> View:
    """Refuse the requests that a session's host filter has marked. A page cannot remove the mark."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if VIA in request.META.get("HTTP_VIA", ""):
            text = "Browser sessions may not open the dashboard."
            return HttpResponse(text, "text/plain", status=403, headers={VERDICT_HEADER: "blocked"})
        return get_response(request)

    return middleware
