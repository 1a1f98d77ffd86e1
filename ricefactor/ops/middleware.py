"""What load balancers need."""

from django.http import HttpRequest, HttpResponseBase

from ricefactor.web.middleware import View


def probes_from_any_host(get_response: View) -> View:
    """Let /healthz answer under any host name: a probe asks for the machine's own address."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path == "/healthz":
            request.META["HTTP_HOST"] = "localhost"
        return get_response(request)

    return middleware
