"""Signing in through the OpenID Connect provider, and the admins' page that sets it up."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.text import Truncator
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.audit.actions import recording_refusals
from ricefactor.dashboard.views import PageRequest, posted, refusals_on
from ricefactor.lib.errors import Refusal
from ricefactor.people import sign_on
from ricefactor.people.forms import ProviderForm
from ricefactor.people.models import Provider
from ricefactor.web.signing_in import interrupted_page, page_or_home

_CALLBACK = "/sign-in/sso/callback/"
_INTENT = "sign_on"


@login_not_required
@never_cache
@require_POST
def begin(request: HttpRequest) -> HttpResponse:
    """Go to the provider: to sign in or, for someone who is signed in, to connect their account."""
    provider = _provider()
    request.session[_INTENT] = {"connects": request.user.pk, "next": request.POST.get("next", "")}
    with _explaining(provider):
        url = sign_on.client_for(provider).authorize_redirect(request, _callback(request))["Location"]
    # Use a page that refreshes: the content security policy forbids a form to redirect to another site.
    response = render(request, "accounts/leaving.html", {"url": url, "provider": provider})
    response["Refresh"] = f"0; url={url}"
    return response


@login_not_required
@never_cache
@require_GET
def finish(request: HttpRequest) -> HttpResponse:
    """Handle the provider's callback: sign the person in, or connect their account."""
    provider, intent = _provider(), request.session.pop(_INTENT, None)
    if intent is None or intent["connects"] != request.user.pk:
        raise Refusal("SIGN_ON_FAILED", "This sign-in was not begun here, or was used already. Start again.")
    with _explaining(provider):
        client = sign_on.client_for(provider)
        profile = sign_on.fetch_profile(provider, client, client.authorize_access_token(request))
    with recording_refusals("sign_on.refused", None, issuer=provider.issuer, identity=profile.subject):
        if isinstance(request.user, User):
            sign_on.connect(request.user, provider, profile)
            messages.success(request, f"You can now sign in with {provider}.")
            return redirect("accounts:password")
        user = sign_on.account_for(provider, profile)
    auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    return HttpResponseRedirect(page_or_home(request, intent["next"] or interrupted_page(request)))


@never_cache
def configure(request: PageRequest) -> HttpResponse:
    """Name the provider, and choose who may join."""
    request.user.require_admin("set up single sign-on")
    form = ProviderForm(posted(request), instance=Provider.objects.first())
    if form.is_valid():
        with refusals_on(form):
            removed = sign_on.save_provider(request.user, form.instance, form.cleaned_data["secret"])
            messages.success(request, "Single sign-on is saved.")
            if removed:
                names = Truncator(", ".join(map(str, removed))).chars(300)
                messages.warning(request, f"No longer admitted, and so deactivated: {names}.")
            return redirect("accounts:people")
    return render(request, "accounts/sign_on.html", {"form": form, "callback": _callback(request)})


def _provider() -> Provider:
    if provider := sign_on.active_provider():
        return provider
    raise Refusal("SIGN_ON_OFF", "Single sign-on is not set up.")


def _callback(request: HttpRequest) -> str:
    return request.build_absolute_uri(_CALLBACK)


@contextmanager
def _explaining(provider: Provider) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:  # Authlib, its JOSE library and its HTTP client each have errors of their own.
        raise Refusal(
            "SIGN_ON_FAILED", f"Signing in with {provider} failed: {storable(str(error), 300)}"
        ) from None
