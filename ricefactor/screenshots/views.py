"""The gallery, a screenshot's page, and the comparison of two."""

from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from executor.browser import Action
from executor.browser.images import can_read_text
from executor.text import counted
from ricefactor.dashboard.paging import paginate
from ricefactor.dashboard.views import PageRequest, parameter, reporting, typed_text
from ricefactor.lib.errors import Invalid
from ricefactor.runs.models import Run
from ricefactor.screenshots import actions, files
from ricefactor.screenshots.conf import ScreenshotSettings
from ricefactor.screenshots.forms import AnnotationForm, DatesForm, ThresholdForm
from ricefactor.screenshots.models import Baseline, Screenshot, action_label

_PAGE_SIZE = 36
_zones = cache(available_timezones)
#: The session filter offers the sessions among this many of the newest screenshots.
_RECENT = 1000
_FILTERS = ("q", "session", "action", "since", "until", "baselines")
_ACTIONS = [
    (action.value, action_label(action))
    for action in sorted(Action)
    if action not in (Action.IF, Action.BATCH, Action.PARALLEL)
]


@require_safe
def gallery(request: PageRequest) -> HttpResponse:
    """Thumbnails, newest first."""
    dates = DatesForm(request.GET)
    dates.is_valid()
    chosen = {name: parameter(request, name) for name in _FILTERS}
    zone = request.COOKIES.get("zone", "")  # Days are the reader's, like the times beside them.
    with timezone.override(ZoneInfo(zone) if zone in _zones() else None):
        rows = actions.list_screenshots(
            request.user,
            session=chosen["session"],
            action=chosen["action"],
            words=chosen["q"],
            **dates.cleaned_data,
        )
    if chosen["baselines"]:
        rows = rows.filter(pk__in=Baseline.objects.values("screenshot"))
    context = {
        "page": paginate(request, rows.prefetch_related("baselines"), key="created_at", size=_PAGE_SIZE),
        "chosen": chosen,
        "filtered": any(chosen.values()),
        "sessions": _recent_sessions(request, chosen["session"]),
        "actions": _ACTIONS,
        "busy": Run.objects.filter(status=Run.Status.RUNNING, queue="browser").exists(),
        "policy": ScreenshotSettings.load(),
        "search_hint": "Search their text" if can_read_text() else "Search by title or address",
    }
    return render(request, "screenshots/gallery.html", context)


@require_safe
def baseline_list(request: PageRequest) -> HttpResponse:
    """What ASSERT_SCREENSHOT compares with."""
    rows = Baseline.objects.filter(screenshot__in=Screenshot.objects.visible_to(request.user))
    return render(
        request,
        "screenshots/baselines.html",
        {"baselines": rows.select_related("screenshot", "repository", "set_by")},
    )


@require_safe
def screenshot_page(request: PageRequest, key: str) -> HttpResponse:
    """One screenshot, with its notes, text and what it can be compared with."""
    shot = actions.find_screenshot(request.user, key)
    visible = Screenshot.objects.visible_to(request.user)
    siblings = visible.filter(session_id=shot.session_id).only("key").order_by("pk")
    baselines = Baseline.objects.filter(repository=shot.repository, screenshot__in=visible)
    context = {
        "shot": shot,
        "notes": list(shot.annotations.select_related("author")),
        "earlier": siblings.filter(pk__lt=shot.pk).last(),
        "later": siblings.filter(pk__gt=shot.pk).first(),
        "baselines": baselines.exclude(screenshot=shot).select_related("screenshot")[:100],
        "can_read_text": ScreenshotSettings.load().ocr and can_read_text(),
    }
    return render(request, "screenshots/detail.html", context)


@require_safe
def comparison(request: PageRequest) -> HttpResponse:
    """Two screenshots under a slider: `before` and `after`, or the two `shot`s ticked in the gallery."""
    if ticked := request.GET.getlist("shot"):
        if len(ticked) != 2:
            raise Invalid("INVALID_REQUEST", "Tick exactly two screenshots to compare.")
        before, after = sorted(
            (actions.find_screenshot(request.user, key) for key in ticked), key=lambda s: s.pk
        )
    else:
        after = actions.find_screenshot(request.user, parameter(request, "after"))
        before = actions.find_reference(request.user, after.repository, parameter(request, "before"))
    difference, threshold = (
        actions.compare_screenshots(before, after),
        ThresholdForm(request.GET).percentage(),
    )
    context = {
        "before": before,
        "after": after,
        "difference": difference,
        "changed": 100 * difference.ratio,
        "threshold": threshold,
    }
    return render(request, "screenshots/compare.html", context)


@require_safe
def image(request: PageRequest, key: str) -> HttpResponse:
    return files.image_response(actions.find_screenshot(request.user, key))


@require_safe
def thumbnail(request: PageRequest, key: str) -> HttpResponse:
    """A small picture of the image's top."""
    return files.file_response(files.thumbnail_of(actions.find_screenshot(request.user, key)), "image/webp")


@require_POST
def annotate(request: PageRequest, key: str) -> HttpResponse:
    """Add a note, or remove the one named in `remove`."""
    shot, form = actions.find_screenshot(request.user, key), AnnotationForm(request.POST)
    with reporting(request):
        if (note := request.POST.get("remove", "")).isdecimal():
            actions.remove_annotation(request.user, get_object_or_404(shot.annotations, pk=note))
        elif form.is_valid():
            actions.annotate(request.user, shot, form.area(), typed_text(request, "text"))
        else:
            raise Invalid("INVALID_REQUEST", "A note needs some text and a rectangle.")
    return redirect(shot)


@require_POST
def baseline(request: PageRequest, key: str) -> HttpResponse:
    """Make the screenshot a baseline, or remove the one named in `remove`."""
    shot = actions.find_screenshot(request.user, key)
    if (chosen := request.POST.get("remove", "")).isdecimal():
        with reporting(request, "Baseline removed."):
            actions.remove_baseline(request.user, get_object_or_404(shot.baselines, pk=chosen))
    else:
        with reporting(request, "Baseline set."):
            actions.set_baseline(
                request.user, shot, request.POST.get("name", ""), replace=request.POST.get("replace") != "no"
            )
    return redirect(shot)


@require_POST
def delete(request: PageRequest, key: str) -> HttpResponse:
    with reporting(request, "Screenshot deleted."):
        actions.delete_screenshot(request.user, actions.find_screenshot(request.user, key))
    return redirect("screenshots:gallery")


@require_POST
def clean_up(request: PageRequest) -> HttpResponse:
    """Apply the clean-up policy now."""
    removed = actions.clean_up(request.user, ScreenshotSettings.load().cleanup)
    messages.success(request, f"Removed {counted(removed, 'screenshot')}.")
    return redirect("screenshots:gallery")


def _recent_sessions(request: PageRequest, chosen: str) -> list[tuple[str, str]]:
    newest = Screenshot.objects.visible_to(request.user).order_by("-created_at")
    titles = dict(newest.values_list("session_id", "source_title")[:_RECENT])
    if chosen:
        titles.setdefault(chosen, "Session")
    return [(session, f"{title[:40]} · {session[:8]}") for session, title in titles.items()]
