"""The audit trail's pages, and the button that removes a repository."""

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from ricefactor.accounts.models import User
from ricefactor.approvals.models import Proposal
from ricefactor.audit.models import AuditEntry
from ricefactor.dashboard.paging import paginate
from ricefactor.dashboard.views import PageRequest, is_live_refresh, parameter, reporting
from ricefactor.history import integrity, removal
from ricefactor.repos.models import Repository, access_filter
from ricefactor.repos.views import narrow_to_repository


def visible_entries(user: User) -> QuerySet[AuditEntry]:
    """Return the entries that the user may read. Those that concern no repository are for admins."""
    entries = AuditEntry.objects.filter(access_filter(user))
    return entries if user.is_admin else entries.exclude(repository=None)


def entry_list(request: PageRequest) -> HttpResponse:
    """List entries, newest first."""
    visible = visible_entries(request.user)
    entries = narrow_to_repository(request, visible)
    if status := parameter(request, "status"):
        entries = entries.filter(status=status)
    if subject := parameter(request, "subject"):
        entries = entries.filter(subject_id=subject)
    for word in parameter(request, "q").split():
        entries = entries.filter(
            Q(summary__icontains=word) | Q(actor__iexact=word) | Q(action__contains=word)
        )
    context = {
        "page": paginate(request, entries.prefetch_related("repository")),
        "proposal_kinds": [kind._meta.model_name for kind in Proposal.__subclasses__()],
        "statuses": AuditEntry.Status.choices,
        "filtered": entries is not visible,
    }
    return render(request, "audit/list.html", context)


def verify(request: PageRequest) -> HttpResponse:
    """Check every chain that the user can see."""
    if is_live_refresh(request):
        return HttpResponse(status=204)  # Reading every chain is too costly to repeat at each change.
    chains: list[Repository | None] = [*Repository.objects.visible_to(request.user)]
    if request.user.is_admin:
        chains.append(None)
    return render(request, "audit/verify.html", {"results": [integrity.verify(chain) for chain in chains]})


@require_POST
def remove_repository(request: PageRequest, pk: int) -> HttpResponse:
    """Stop managing a repository, and go to the list of the others."""
    repository = get_object_or_404(Repository.objects.visible_to(request.user), pk=pk)
    request.user.require_admin("remove repositories")
    with reporting(request, f"Removed {repository}. Nothing in it was changed."):
        removal.remove_repository(request.user, repository)
        return redirect("repos:list")
    return redirect("repos:detail", pk)
