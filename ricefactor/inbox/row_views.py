"""What the inbox's own forms post. Each returns to the tab and filters in its `back` field."""

from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from ricefactor.approvals import turns
from ricefactor.approvals.actions import find_proposal
from ricefactor.builds import tasking
from ricefactor.builds.actions import find_build
from ricefactor.dashboard.views import REFUSED_FORM, PageRequest, reporting, typed_text
from ricefactor.inbox import bulk
from ricefactor.inbox.views import RESULTS
from ricefactor.lib.errors import Refusal

#: The most characters of `back` that are read.
_LONGEST_QUERY = 900


@require_POST
def decide(request: PageRequest, action: bulk.Action) -> HttpResponse:
    """Decide the ticked proposals. Each `chosen` is an id, a colon, and the digest that its row listed."""
    choices = [bulk.Choice(*each.partition(":")[::2]) for each in request.POST.getlist("chosen")]
    with reporting(request):
        reason, commit = typed_text(request, "reason"), "commit" in request.POST
        results = bulk.decide(request.user, action, choices, reason, commit=commit)
        listed = [
            {
                "title": result.proposal.title if result.proposal else result.id,
                "url": result.proposal.get_absolute_url() if result.proposal else "",
                "message": result.message,
                "is_refused": bool(result.error_code),
            }
            for result in sorted(results, key=lambda result: not result.error_code)
        ]
        refused = sum(bool(result.error_code) for result in results)
        # The reason is shown again with refusals, so that it can be used on those proposals' own pages.
        request.session[RESULTS] = {"rows": listed, "refused": refused, "reason": reason if refused else ""}
    return _back(request)


@require_POST
def answer(request: PageRequest, pk: str) -> HttpResponse:
    """Answer the question that a task's row showed. After a refusal, the task's page has the text."""
    build = find_build(request.user, pk)
    with reporting(request, f"Your answer is sent, and “{build}” goes on."):
        request.user.require_reviewer("answer a task")
        if not build.has_a_question or str(build.run_id) != request.POST.get("run"):
            raise Refusal("ALREADY_ANSWERED", "That question has been answered. Your text was not sent.")
        tasking.tell(request.user, build, typed_text(request, "text"))
        return _back(request)
    request.session[REFUSED_FORM] = {
        reverse("builds:tell", args=[build.pk]): request.session[REFUSED_FORM][request.path]
    }
    return redirect(build)


@require_POST
def set_aside(request: PageRequest, pk: str) -> HttpResponse:
    """Take a task that has stopped out of the inbox."""
    proposal = find_proposal(request.user, pk)
    with reporting(request, f"“{proposal}” is set aside. You can still resume it from Tasks."):
        turns.set_aside(request.user, proposal)
    return _back(request)


def _back(request: PageRequest) -> HttpResponse:
    return redirect(reverse("inbox", query=QueryDict(request.POST.get("back", "")[:_LONGEST_QUERY])))
