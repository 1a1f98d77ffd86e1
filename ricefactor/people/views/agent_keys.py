"""The page of a person's own keys for agents."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from ricefactor.builds import own_keys
from ricefactor.builds.key_schemas import AgentKeyOut
from ricefactor.dashboard.views import PageRequest, refusals_on, reporting


class KeyForm(forms.Form):
    """A key for one agent. The key is never put back into the page, even after a refusal."""

    agent = forms.CharField(widget=forms.HiddenInput)
    model_url = forms.CharField(widget=forms.HiddenInput)
    key = forms.CharField(
        label="API key", max_length=own_keys.LONGEST_KEY, widget=forms.PasswordInput({"autocomplete": "off"})
    )
    sign_in = forms.BooleanField(label="This is a subscription's token", required=False)

    def __init__(self, row: AgentKeyOut, data: QueryDict | None) -> None:
        initial = {"agent": row.agent, "model_url": row.model_url}
        super().__init__(data, initial=initial, auto_id=f"{row.agent}-%s")
        if row.takes_sign_in:
            self.fields["key"].label = "API key or subscription's token"
            self.fields["key"].help_text = "For a subscription, run “claude setup-token” and paste its token."
        else:
            del self.fields["sign_in"]


@never_cache
@sensitive_post_parameters("key")
def key_list(request: PageRequest) -> HttpResponse:
    """List the agents that can use a key of the user's, and save one."""
    rows = AgentKeyOut.all_of(request.user, request.user)
    chosen = request.POST.get("agent")
    cards = [(row, KeyForm(row, request.POST if row.agent == chosen else None)) for row in rows]
    for row, form in cards:
        if form.is_valid():
            with refusals_on(form):
                given, user = form.cleaned_data, request.user
                is_sign_in = given.get("sign_in", False)
                own_keys.save_key(
                    user, user, row.agent, given["key"], is_sign_in=is_sign_in, model_url=given["model_url"]
                )
                messages.success(request, f"Saved. Your new tasks with {row.agent} use your key.")
                return redirect("accounts:agent_keys")
        if form.is_bound:  # The next try is for the address that the page now shows.
            form.data = {**request.POST.dict(), "model_url": row.model_url}
    if request.method == "POST" and not any(row.agent == chosen and row.model_url for row in rows):
        messages.error(request, "That agent is no longer there, so the key was not saved.")
    return render(request, "accounts/agent_keys.html", {"cards": cards})


@require_POST
def remove(request: PageRequest) -> HttpResponse:
    with reporting(request, "Your key is removed."):
        own_keys.remove_key(request.user, request.user, request.POST.get("agent", ""))
    return redirect("accounts:agent_keys")
