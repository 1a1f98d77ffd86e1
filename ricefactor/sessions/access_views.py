"""The page of allowed hosts, secrets and saved logins."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from ricefactor.dashboard.views import PageRequest, reporting
from ricefactor.lib.errors import Invalid, NotFound
from ricefactor.lib.sealing import seal
from ricefactor.repos.models import Repository
from ricefactor.sessions import access
from ricefactor.sessions.models import AllowedHost, SavedLogin, Secret


class HostsForm(forms.ModelForm[AllowedHost]):
    class Meta:
        model = AllowedHost
        fields = ["hosts", "repository"]


class SecretForm(forms.ModelForm[Secret]):
    """A secret's value is never shown. Every edit needs it again, so nobody can send it to new hosts."""

    value = forms.CharField(max_length=8192, widget=forms.PasswordInput({"autocomplete": "new-password"}))

    class Meta:
        model = Secret
        fields = ["name", "hosts", "repository"]

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        others = Secret.objects.exclude(pk=self.instance.pk).filter(
            name=values.get("name"), repository=values.get("repository")
        )
        if any(each.hosts.split() == values.get("hosts", "").split() for each in others):
            self.add_error(
                "name", "That secret exists for these hosts. Remove it first, to give it a new value."
            )
        return values

    def save(self, commit: bool = True) -> Secret:
        self.instance.sealed_value = seal(self.cleaned_data["value"])
        return super().save(commit)


_FORMS: dict[str, Any] = {"hosts": HostsForm, "secrets": SecretForm}
_MODELS: dict[str, Any] = {"hosts": AllowedHost, "secrets": Secret, "logins": SavedLogin}


@require_safe
def access_page(request: PageRequest) -> HttpResponse:
    """Show allowed hosts, secrets and saved logins to an admin, and only their own logins to others."""
    user, logins = request.user, SavedLogin.objects.select_related("owner").order_by("name")
    context: dict[str, Any] = {"logins": logins if user.is_admin else logins.filter(owner=user)}
    if user.is_admin:
        context |= {
            "hosts": AllowedHost.objects.select_related("repository").order_by("pk"),
            "secrets": Secret.objects.select_related("repository").order_by("name"),
            "repositories": Repository.objects.visible_to(user),
        }
    return render(request, "sessions/access.html", context)


@require_POST
def change_access(request: PageRequest, kind: str) -> HttpResponse:
    """Add allowed hosts or a secret, or remove the row whose id is in `remove`."""
    user, chosen = request.user, request.POST.get("remove", "")
    if kind != "logins":
        user.require_admin("change what browser sessions may use")
    if kind in _MODELS and chosen.isdecimal():
        own = {} if user.is_admin else {"owner": user}
        with reporting(request, "Removed."):
            access.remove_grant(user, get_object_or_404(_MODELS[kind], pk=chosen, **own))
    elif kind in _FORMS:
        with reporting(request, "Added."):
            if not (form := _FORMS[kind](request.POST)).is_valid():
                raise Invalid.from_fields(
                    "INVALID_REQUEST", {name: list(faults) for name, faults in form.errors.items()}
                )
            access.save_grant(user, form.save(commit=False))
    else:
        raise NotFound("There is nothing of that kind to add.")
    return redirect("sessions:access")
