"""Pages for a new proposal and for a new revision."""

from django.http import HttpResponse
from django.shortcuts import redirect, render

from ricefactor.artifacts import actions
from ricefactor.artifacts.forms import ProposalForm, RevisionForm
from ricefactor.dashboard.views import PageRequest, parameter, posted, refusals_on
from ricefactor.repos.models import Repository


def new(request: PageRequest) -> HttpResponse:
    """Propose a patch or an artifact file."""
    repositories = Repository.objects.visible_to(request.user)
    if not repositories.exists():
        return redirect("repos:list")
    initial = {"repository": parameter(request, "repo")}
    form = ProposalForm(repositories, posted(request), request.FILES or None, initial=initial)
    if form.is_valid():
        with refusals_on(form):
            data = form.cleaned_data
            return redirect(
                actions.submit(request.user, data["repository"], form.submission(), data["title"])
            )
    return render(request, "artifacts/propose.html", {"form": form})


def revise(request: PageRequest, pk: str) -> HttpResponse:
    """Replace what an artifact proposes."""
    artifact = actions.find_artifact(request.user, pk)
    initial = {name: getattr(artifact, name) for name in ("title", "description", "branch")}
    initial |= {
        "globs": "\n".join(artifact.revision.declared),
        "text": artifact.revision.diff
        if artifact.type == "Diff" and len(artifact.revision.diff) <= 200_000
        else "",
    }
    form = RevisionForm(posted(request), request.FILES or None, initial=initial)
    if form.is_valid():
        with refusals_on(form):
            actions.revise(request.user, artifact, form.submission(), form.cleaned_data["title"])
            return redirect(artifact)
    return render(request, "artifacts/propose.html", {"form": form, "artifact": artifact})
