"""The middleware that finds who is signed in, and sends everyone else to the sign-in page."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.middleware import AuthenticationMiddleware, LoginRequiredMiddleware
from django.contrib.auth.models import AnonymousUser
from django.contrib.auth.signals import user_logged_in
from django.contrib.auth.views import redirect_to_login
from django.contrib.sessions.middleware import SessionMiddleware
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import is_valid_path
from django.utils.functional import SimpleLazyObject
from django.utils.http import url_has_allowed_host_and_scheme

from ricefactor.accounts.models import User
from ricefactor.web.middleware import API_PREFIX

#: Holds the page on which a button was pressed while signed out. Signing in may empty the session.
_INTERRUPTED_COOKIE = "ricefactor_interrupted"
_INTERRUPTED_LIFETIME = timedelta(days=1)
#: The key in `request.META` that marks the request in which someone signed in.
_JUST_SIGNED_IN = "ricefactor.just_signed_in"


def signed_in_user(request: HttpRequest) -> User | None:
    """Return the user of the request's session. A session whose user may no longer sign in is ended."""
    user = auth.get_user(request)
    if not isinstance(user, User):
        return None
    if not user.may_sign_in:
        request.session.flush()
        return None
    return user


def page_or_home(request: HttpRequest, page: str) -> str:
    """Return where to go after signing in: `page` if it is on this site, else the inbox."""
    return page if url_has_allowed_host_and_scheme(page, {request.get_host()}) else "/"


def interrupted_page(request: HttpRequest) -> str:
    """Return the page on which this browser pressed a button while signed out, else the inbox."""
    return page_or_home(request, request.COOKIES.get(_INTERRUPTED_COOKIE, ""))


class Sessions(SessionMiddleware):
    """Django's sessions, except that a request with an ended session leaves the cookie alone.

    Saving a password gives the browser a new session. A live refresh that was sent a moment before still
    carries the old one, and Django's answer to it would delete the new cookie.
    """

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        response = super().process_response(request, response)
        if request.session.is_empty():
            response.cookies.pop(settings.SESSION_COOKIE_NAME, None)
        return response


class Authentication(AuthenticationMiddleware):
    """Sets `request.user` by `signed_in_user`, for pages and the Django admin alike."""

    def process_request(self, request: HttpRequest) -> None:
        user: Any = SimpleLazyObject(lambda: signed_in_user(request) or AnonymousUser())
        request.user = user


class SignInRequired(LoginRequiredMiddleware):
    """Every view needs sign-in unless marked `login_not_required`. The API checks tokens itself."""

    def process_view(self, request: HttpRequest, *view: Any, **more: Any) -> Any:
        if request.path.startswith(API_PREFIX):
            return None
        return super().process_view(request, *view, **more)

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> HttpResponseRedirect:
        """A button's own address takes only a POST, so signing in leads back to the page that it was on."""
        if request.method != "POST":
            return super().handle_no_permission(request, view_func)
        page = request.headers.get("Referer", "")
        if not url_has_allowed_host_and_scheme(page, {request.get_host()}):
            above = request.path.rstrip("/").rpartition("/")[0] + "/"
            page = above if is_valid_path(above) else "/"
        messages.warning(request, "You were signed out, so that was not done. Sign in and try again.")
        response = redirect_to_login(page)
        response.set_cookie(
            _INTERRUPTED_COOKIE,
            page,
            max_age=_INTERRUPTED_LIFETIME,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )
        return response

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """Once the person has signed in, in whichever way, tell them that their button did nothing."""
        if request.COOKIES.get(_INTERRUPTED_COOKIE) and request.META.get(_JUST_SIGNED_IN):
            # An error, because other messages vanish after a few seconds.
            messages.error(
                request, "You were signed out, so that was not done and nothing was recorded. Do it again."
            )
            response.delete_cookie(_INTERRUPTED_COOKIE, samesite="Lax")
        return response


@receiver(user_logged_in)
def _note_sign_in(request: HttpRequest, **_: Any) -> None:
    request.META[_JUST_SIGNED_IN] = True
