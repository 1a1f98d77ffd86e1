"""A repository's policy page, and the preview of auto-approval on it."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from ricefactor.accounts.models import Role, users_with_access
from ricefactor.approvals.models import Policy
from ricefactor.approvals.policy import read_settings
from ricefactor.approvals.preview import preview
from ricefactor.dashboard.views import PageRequest, posted, refusals_on
from ricefactor.policies import edits
from ricefactor.policies.forms import PolicyForm
from ricefactor.repos.models import Repository


def policy_page(request: PageRequest, pk: int) -> HttpResponse:
    """Show the policy to the repository's members, and let an admin edit it."""
    repository = _find(request, pk)
    if request.method == "POST":
        request.user.require_admin("change a policy")
    form = PolicyForm(repository, posted(request))
    conflicts: list[tuple[str, str]] = []
    if form.is_valid():
        with refusals_on(form):
            merge = edits.save_edit(request.user, repository, form.seen, form.cleaned_data)
            if not merge.has_conflicts:
                is_changed = merge.merged != merge.stored
                messages.success(request, "The policy is saved." if is_changed else "Nothing was changed.")
                return redirect("repos:detail", pk)
            conflicts = form.describe_conflicts(merge)
            form = PolicyForm(repository, shown=merge.merged, stored=merge.stored)
    context = {"repository": repository, "form": form, "conflicts": conflicts}
    return render(request, "policies/page.html", context | {"approvers": _approvers(repository)})


@require_POST
def preview_policy(request: PageRequest, pk: int) -> HttpResponse:
    """Render what the form's settings would have approved, and save nothing."""
    repository = _find(request, pk)
    request.user.require_admin("preview a policy")
    form, found = PolicyForm(repository, request.POST), None
    if form.is_valid():
        with refusals_on(form):
            merge = edits.merge(form.seen, form.cleaned_data, edits.values_of(Policy.of(repository)))
            found = preview(request.user, repository, *read_settings(request.user, merge.changes))
    return render(request, "policies/preview.html", {"form": form, "preview": found})


def _find(request: PageRequest, pk: int) -> Repository:
    return get_object_or_404(Repository.objects.visible_to(request.user), pk=pk)


def _approvers(repository: Repository) -> list[str]:
    """Return the names of the users who can approve in the repository."""
    has_access = Q(role=Role.ADMIN) | Q(all_repositories=True) | Q(repositories=repository)
    people = users_with_access().filter(has_access).exclude(role=Role.AGENT)
    return list(people.order_by("username").values_list("username", flat=True).distinct())
