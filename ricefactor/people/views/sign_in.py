"""One-time links, invitations and passwords."""

from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from ricefactor.accounts import actions
from ricefactor.accounts.models import SignInLink, User
from ricefactor.dashboard.views import PageRequest, posted, refusals_on
from ricefactor.lib.errors import NotFound


@login_not_required
@never_cache
@require_GET
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    """Sign in with a one-time link. Whoever opens a spent link while signed in just goes on."""
    try:
        return _enter(request, actions.use_sign_in_link(secret))
    except NotFound:
        return redirect("/") if request.user.is_authenticated else _spent(request)


@login_not_required
@never_cache
def invitation(request: HttpRequest, secret: str) -> HttpResponse:
    """Accept an invitation by choosing a password."""
    try:
        invited = actions.find_link(secret, SignInLink.Purpose.INVITATION).user
    except NotFound:
        return _spent(request)
    form = _briefly(SetPasswordForm(invited, posted(request)))
    if form.is_valid():
        with refusals_on(form):
            return _enter(request, actions.accept_invitation(secret, form.cleaned_data["new_password1"]))
    return render(request, "accounts/invitation.html", {"form": form, "invited": invited})


def password(request: PageRequest) -> HttpResponse:
    """Set or change one's own password."""
    form_class = PasswordChangeForm if request.user.has_usable_password() else SetPasswordForm
    form = _briefly(form_class(request.user, posted(request)))
    if form.is_valid():
        with refusals_on(form):
            actions.set_password(request.user, form.cleaned_data["new_password1"])
            auth.update_session_auth_hash(request, request.user)
            messages.success(request, "Your password is set.")
            return redirect("accounts:password")
    return render(request, "accounts/password.html", {"form": form})


def _briefly(form: Form) -> Form:
    form.fields["new_password1"].help_text = "At least 8 characters, and not a common password."
    form.fields["new_password2"].label = "New password again"
    form.fields["new_password2"].help_text = ""
    return form


def _enter(request: HttpRequest, user: User) -> HttpResponse:
    auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    return redirect("/")


def _spent(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/spent_link.html", status=404)
