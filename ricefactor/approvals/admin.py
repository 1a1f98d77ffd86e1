"""Proposals, decisions and policies in the Django admin."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import DurationField
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from ricefactor.approvals import actions
from ricefactor.approvals.models import (
    EVIDENCE_SETTINGS,
    Comment,
    Decision,
    News,
    Policy,
    Proposal,
    RequiredReviewer,
    ViewedFile,
)
from ricefactor.approvals.policy import Owners, parse_lifetime, save_policy
from ricefactor.approvals.preview import preview
from ricefactor.approvals.turns import Wait
from ricefactor.dashboard.admin import ActionAdmin, ReadOnlyAdmin, acting_user
from ricefactor.dashboard.views import reporting, typed_text
from ricefactor.lib.errors import Refusal


@admin.register(Proposal)
class ProposalAdmin(ReadOnlyAdmin):
    """Read-only, with forms that approve the digest shown or reject. Suits every kind of proposal.

    There is no bulk approval, since nobody would have seen what they approve.
    """

    change_form_template = "admin/proposal.html"
    list_display = ["title", "type", "status", "repository", "author", "created_at"]
    list_filter = ["status", "repository"]
    list_select_related = ["repository", "author"]
    search_fields = ["title"]
    ordering = ["-created_at"]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(_decide))
        name = f"{self.opts.app_label}_{self.opts.model_name}_decide"
        return [path("<str:pk>/decide/", view, name=name), *super().get_urls()]


@admin.register(Wait)
class WaitAdmin(ReadOnlyAdmin):
    list_display = ["proposal", "party", "verdict", "person", "started_at", "ended_at"]
    list_filter = ["party"]
    list_select_related = ["proposal", "person"]


def _decide(request: HttpRequest, pk: str) -> HttpResponse:
    user = acting_user(request)
    proposal = actions.find_proposal(user, pk)
    if "reason" in request.POST:
        with reporting(request, "Rejected."):
            actions.reject(user, proposal, typed_text(request, "reason"), request.POST.get("digest"))
    else:
        with reporting(request, "Your approval is recorded."):
            actions.approve(user, proposal, request.POST.get("digest", ""))
    return redirect("../change/")


@admin.register(Decision)
class DecisionAdmin(ReadOnlyAdmin):
    list_display = ["proposal", "verdict", "decider", "created_at", "voided_at"]
    list_filter = ["verdict"]
    list_select_related = ["proposal", "user"]
    ordering = ["-pk"]


@admin.register(Comment)
class CommentAdmin(ReadOnlyAdmin):
    list_display = ["proposal", "author", "path", "line", "created_at"]
    ordering = ["-pk"]


class RequiredReviewerInline(admin.TabularInline[RequiredReviewer, Policy]):
    """Required reviewers are edited with their policy, so that one audit entry records both."""

    model = RequiredReviewer
    extra = 0


class LifetimeField(forms.DurationField):
    """A duration field that accepts words, such as "8 hours"."""

    def to_python(self, value: Any) -> timedelta | None:
        return parse_lifetime(value) if isinstance(value, str) and value.strip() else value or None


@admin.register(Policy)
class PolicyAdmin(ActionAdmin):
    """Saving a policy writes an audit entry, and evaluates the open proposals again."""

    list_display = ["repository", "approvers", "allow_self_approval", "apply_on_approval"]
    inlines = [RequiredReviewerInline]
    change_form_template = "admin/policy.html"
    formfield_overrides = {DurationField: {"form_class": LifetimeField}}
    fieldsets = [
        (None, {"fields": ["repository", "approvers", "allow_self_approval", "expires_after"]}),
        ("Changes", {"fields": ["keep_approvals", "binary_files"]}),
        (
            "After approval",
            {"fields": ["apply_on_approval", "commit_on_approval", "landing"]},
        ),
        ("Forge", {"fields": ["follow_pull_requests", "issue_agent", "forge", "forge_url"]}),
        ("Challenger", {"fields": ["challenger", "challenger_blocks", "challenger_max_cost_usd"]}),
        (
            "Auto-approval",
            {
                "fields": [
                    "auto_approve_paths",
                    "auto_approve_max_lines",
                    "auto_approve_needs_checks",
                    *EVIDENCE_SETTINGS,
                ]
            },
        ),
    ]

    def get_readonly_fields(self, request: HttpRequest, obj: Policy | None = None) -> list[str]:
        return ["repository"] if obj else []

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if "_preview" in request.POST:
            return self._preview(request, kwargs.get("object_id", args[0] if args else None))
        return super().changeform_view(request, *args, **kwargs)

    def _preview(self, request: HttpRequest, object_id: str | None) -> HttpResponse:
        """Render what the form's settings would have approved, and save nothing."""
        stored = self.get_object(request, object_id) if object_id else None
        form = self.get_form(request, stored, change=bool(stored))(request.POST, instance=stored)
        [(formset, _)] = self.get_formsets_with_inlines(request, stored)
        inline = formset(request.POST, instance=form.instance)
        shown: dict[str, object] = {"problem": "Some of the settings are missing or not valid."}
        if form.is_valid() and inline.is_valid():
            try:
                found = preview(acting_user(request), form.instance.repository, *_entered(form, inline))
                shown = {"preview": found}
            except Refusal as refusal:
                shown = {"problem": refusal.message}
        return render(request, "admin/policy_preview.html", shown)

    def save_model(self, request: HttpRequest, obj: Policy, form: Any, change: bool) -> None:
        """Do nothing. `save_related` saves the policy together with its required reviewers."""

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        [inline] = formsets
        inline.save(commit=False)  # This writes nothing. It lists the changes for the admin's history.
        required, rules = _entered(form, inline)
        form.instance.pk = save_policy(acting_user(request), form.instance.repository, required, **rules).pk

    def response_add(self, request: HttpRequest, obj: Policy, *more: Any) -> HttpResponse:
        return _back_to_repository(request, obj) or super().response_add(request, obj, *more)

    def response_change(self, request: HttpRequest, obj: Policy) -> HttpResponse:
        return _back_to_repository(request, obj) or super().response_change(request, obj)


def _entered(form: Any, inline: Any) -> tuple[Owners, dict[str, Any]]:
    """Return the required reviewers and the rules that a valid form holds."""
    kept = [row.cleaned_data for row in inline if row.cleaned_data and row not in inline.deleted_forms]
    required = [
        (row["pattern"], [*row["reviewers"], *row["forge_logins"].replace(",", " ").split()]) for row in kept
    ]
    rules = {name: value for name, value in form.cleaned_data.items() if name != "repository"}
    return required, rules


def _back_to_repository(request: HttpRequest, policy: Policy) -> HttpResponse | None:
    """After a plain Save, redirect to the repository's page, which explains the new policy."""
    if "_save" not in request.POST:
        return None
    messages.success(request, "The policy is saved.")
    return redirect("repos:detail", policy.repository_id)


@admin.register(RequiredReviewer)
class RequiredReviewerAdmin(ReadOnlyAdmin):
    """A read-only list. Required reviewers are edited on their policy's page."""

    list_display = ["pattern", "policy"]


admin.site.register([News, ViewedFile], ReadOnlyAdmin)
