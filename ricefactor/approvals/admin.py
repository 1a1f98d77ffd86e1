"""Proposals, decisions and policies in the Django admin."""

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from ricefactor.approvals import actions
from ricefactor.approvals.models import (
    Comment,
    Decision,
    News,
    Policy,
    Proposal,
    RequiredReviewer,
    ViewedFile,
)
from ricefactor.approvals.turns import Wait
from ricefactor.dashboard.admin import ReadOnlyAdmin, acting_user
from ricefactor.dashboard.views import reporting, typed_text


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


@admin.register(Policy)
class PolicyAdmin(ReadOnlyAdmin):
    """A read-only table. A policy is edited on its page in the dashboard."""

    list_display = ["repository", "approvers", "allow_self_approval", "apply_on_approval", "page"]
    list_select_related = ["repository"]
    exclude = ["keep_approvals"]
    readonly_fields = ["keeps_approvals", "page"]

    @admin.display(boolean=True)
    def keeps_approvals(self, policy: Policy) -> bool:
        return policy.keeps_approvals

    def page(self, policy: Policy) -> str:
        url = reverse("policies:page", args=[policy.repository_id])
        return format_html('<a href="{}">Edit in the dashboard</a>', url)


@admin.register(RequiredReviewer)
class RequiredReviewerAdmin(ReadOnlyAdmin):
    """A read-only list. Required reviewers are edited on their policy's page."""

    list_display = ["pattern", "policy"]


admin.site.register([News, ViewedFile], ReadOnlyAdmin)
