"""One-time links, invitations and passwords."""

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.views import LoginView
from django.forms import Form
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from ricefactor.accounts import actions
from ricefactor.accounts.models import SignInLink, User
from ricefactor.dashboard.views import PageRequest, posted, refusals_on
from ricefactor.lib.errors import NotFound
from ricefactor.people.forms import SignInForm
from ricefactor.people.models import Provider
from ricefactor.web.signing_in import interrupted_page


class ByPassword(LoginView):
    """The sign-in page, which the Django admin uses too."""

    template_name = "accounts/sign_in.html"
    form_class = SignInForm

    def get_default_redirect_url(self) -> str:
        return interrupted_page(self.request)


@login_not_required
@never_cache
@require_GET
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    """Sign in with a one-time link. A used link takes someone who is already signed in to the inbox."""
    try:
        return _sign_in(request, actions.use_sign_in_link(secret))
    except NotFound:
        return redirect("/") if request.user.is_authenticated else _link_unusable(request)


@login_not_required
@never_cache
def invitation(request: HttpRequest, secret: str) -> HttpResponse:
    """Accept an invitation by choosing a password."""
    try:
        invited = actions.find_link(secret, SignInLink.Purpose.INVITATION).user
    except NotFound:
        return _link_unusable(request)
    form = _shorten_help(SetPasswordForm(invited, posted(request)))
    if form.is_valid():
        with refusals_on(form):
            return _sign_in(request, actions.accept_invitation(secret, form.cleaned_data["new_password1"]))
    return render(request, "accounts/invitation.html", {"form": form, "invited": invited})


def password(request: PageRequest) -> HttpResponse:
    """Set or change one's own password."""
    form_class = PasswordChangeForm if request.user.has_usable_password() else SetPasswordForm
    form = _shorten_help(form_class(request.user, posted(request)))
    if form.is_valid():
        with refusals_on(form):
            actions.set_password(request.user, form.cleaned_data["new_password1"])
            auth.update_session_auth_hash(request, request.user)
            messages.success(request, "Your password is set. Your other sessions have ended.")
            return redirect("accounts:password")
    connected = request.user.identities.filter(issuer__in=Provider.objects.values("issuer")).exists()
    context = {"form": form, "connected": connected, "hours": settings.RICEFACTOR_SIGN_ON_HOURS}
    return render(request, "accounts/password.html", context)


def _shorten_help(form: Form) -> Form:
    form.fields["new_password1"].help_text = "At least 8 characters, and not a common password."
    form.fields["new_password2"].label = "New password again"
    form.fields["new_password2"].help_text = ""
    return form


def _sign_in(request: HttpRequest, user: User) -> HttpResponse:
    auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    return HttpResponseRedirect(interrupted_page(request))


def _link_unusable(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/spent_link.html", status=404)
