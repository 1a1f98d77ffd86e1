"""URL routes: the API, the admin, and each app's pages."""

from importlib.util import find_spec

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.urls import include, path, re_path
from django.views.generic import RedirectView

from ricefactor.people.views.sign_in import ByPassword
from ricefactor.server.api import api, not_found


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    """Answers as soon as requests are served."""
    return JsonResponse({"status": "ok"})


admin.autodiscover()
urlpatterns = [
    path("healthz", healthz),
    path("api/v1/", api.urls),
    re_path("^api/v1/", not_found),
    # The admin's own two pages would go around single sign-on and the audit trail.
    path("admin/login/", ByPassword.as_view()),
    path("admin/password_change/", RedirectView.as_view(pattern_name="accounts:password")),
    path("admin/", admin.site.urls),
    *(path("", include(f"{app}.urls")) for app in settings.RICEFACTOR_APPS if find_spec(f"{app}.urls")),
]
