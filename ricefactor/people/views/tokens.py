"""The tokens page."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from ricefactor.accounts import tokens
from ricefactor.accounts.models import Role, User
from ricefactor.dashboard.paging import paginate
from ricefactor.dashboard.views import PageRequest, posted, refusals_on, reporting
from ricefactor.people.forms import TokenForm


@never_cache
def token_list(request: PageRequest) -> HttpResponse:
    """List tokens and create one. The secret is shown only in this response, never kept in the session."""
    form = TokenForm(request.user, posted(request))
    secret = ""
    if form.is_valid():
        with refusals_on(form):
            secret = _create(request.user, form)
            form = TokenForm(request.user)
    page = paginate(request, tokens.visible_tokens(request.user).prefetch_related("repositories"))
    return render(request, "accounts/tokens.html", {"form": form, "secret": secret, "page": page})


@require_POST
def revoke(request: PageRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(tokens.visible_tokens(request.user), pk=pk)
    with reporting(request, f"Revoked {token.name}."):
        tokens.revoke_token(request.user, token)
    return redirect("accounts:tokens")


def _create(actor: User, form: TokenForm) -> str:
    name, repositories = form.cleaned_data["name"], list(form.cleaned_data["repositories"])
    if form.cleaned_data.get("acts_as") == "agent":
        return tokens.issue_token(actor, name, Role.AGENT, repositories)[1]
    return tokens.create_token(actor, actor, name, repositories)[1]
