"""Finding, comparing, naming, annotating and removing screenshots."""

from datetime import date, datetime, time, timedelta

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.dispatch import Signal
from django.utils import timezone

from executor.browser import CleanupConfig, Difference, Region, compare
from executor.text import counted, storable
from ricefactor.accounts.models import User
from ricefactor.audit.actions import record
from ricefactor.lib.errors import Invalid, NotFound, Refusal
from ricefactor.repos.models import Repository
from ricefactor.screenshots import files
from ricefactor.screenshots.models import Annotation, Baseline, Screenshot

MAX_NOTE = 2000
_BATCH = 500

# Sent with `cutoff` after a clean-up, so that other apps can delete their own old files.
cleaned = Signal()


def find_screenshot(user: User, key: str) -> Screenshot:
    """The screenshot with this id, if the user may see it."""
    found = Screenshot.objects.visible_to(user).filter(key=storable(key)).first()
    if found is None:
        raise NotFound(f"There is no screenshot {storable(key, 160)}; clean-up may have removed it.")
    return found


def list_screenshots(
    user: User,
    *,
    session: str = "",
    action: str = "",
    since: date | None = None,
    until: date | None = None,
    words: str = "",
) -> QuerySet[Screenshot]:
    """The screenshots that match every filter given. `words` are sought in text, title and address."""
    wanted = {
        "session_id": storable(session),
        "action": storable(action).upper(),
        "created_at__gte": since and _moment(since, time.min),
        "created_at__lte": until and _moment(until, time.max),
    }
    rows = Screenshot.objects.visible_to(user).filter(
        **{name: value for name, value in wanted.items() if value}
    )
    for word in storable(words).split()[:8]:
        rows = rows.filter(
            Q(text__icontains=word) | Q(page_title__icontains=word) | Q(page_url__icontains=word)
        )
    return rows.defer("text")


def find_reference(user: User, repository: Repository | None, name: str) -> Screenshot:
    """Find a baseline by name, first the repository's and then a global one, or else a screenshot by id."""
    named = Baseline.objects.filter(name=storable(name))
    baseline = named.filter(repository=repository).first() or named.filter(repository=None).first()
    return baseline.screenshot if baseline else find_screenshot(user, name)


def compare_screenshots(before: Screenshot, after: Screenshot) -> Difference:
    """What changed between two screenshots."""
    return compare(files.read(before.file), files.read(after.file))


@transaction.atomic
def set_baseline(actor: User, shot: Screenshot, name: str, *, replace: bool = True) -> Baseline:
    """Make `shot` the baseline of that name in its repository. It decides what passes, so agents may not."""
    actor.require_reviewer("set a baseline")
    name = storable(name.strip())
    if not 0 < len(name) <= 200:
        raise Invalid("INVALID_REQUEST", "name: give the baseline a name of 1 to 200 characters.")
    current = Baseline.objects.filter(repository=shot.repository, name=name)
    if current.exclude(screenshot__in=Screenshot.objects.visible_to(actor)).exists():
        raise Refusal("BASELINE_TAKEN", f"Someone else has a baseline named {name}; choose another name.")
    if not replace and current.exclude(screenshot=shot).exists():
        raise Refusal(
            "BASELINE_TAKEN",
            f"Plans already compare with a baseline named {name}. Tick Replace to change it.",
        )
    baseline, _ = Baseline.objects.update_or_create(
        repository=shot.repository, name=name, defaults={"screenshot": shot, "set_by": actor}
    )
    record("baseline.set", actor, f"Baseline {name} set", subject=baseline, screenshot=shot.key)
    return baseline


@transaction.atomic
def remove_baseline(actor: User, baseline: Baseline) -> None:
    """Forget a baseline. Its screenshot stays until the next clean-up."""
    actor.require_reviewer("remove a baseline")
    record("baseline.removed", actor, f"Baseline {baseline} removed", subject=baseline)
    baseline.delete()


@transaction.atomic
def annotate(actor: User, shot: Screenshot, area: Region, text: str) -> Annotation:
    """Put a note on a rectangle of the image."""
    if not 0 < len(text.strip()) <= MAX_NOTE:
        raise Invalid("INVALID_REQUEST", f"text: write 1 to {MAX_NOTE:,} characters.")
    if not (
        0 <= area.x < area.x + area.width <= shot.width and 0 <= area.y < area.y + area.height <= shot.height
    ):
        raise Invalid(
            "INVALID_REQUEST", f"The rectangle must lie within {shot.width} by {shot.height} pixels."
        )
    note = shot.annotations.create(author=actor, text=storable(text.strip()), **dict(area))
    record(
        "screenshot.annotated", actor, f"Note on a screenshot of {shot}", subject=shot, screenshot=shot.key
    )
    return note


@transaction.atomic
def remove_annotation(actor: User, note: Annotation) -> None:
    """Remove one's own note or, as an admin, anyone's."""
    if note.author != actor:
        actor.require_admin("remove the notes of others")
    record("screenshot.note_removed", actor, f"Note removed: {note}", subject=note.screenshot)
    note.delete()


@transaction.atomic
def delete_screenshot(actor: User, shot: Screenshot) -> None:
    """Remove one screenshot, unless something depends on it."""
    actor.require_reviewer("delete a screenshot")
    if shot.kept or shot.baselines.exists():
        raise Refusal("SCREENSHOT_IN_USE", "This screenshot backs an approval or is a baseline, so it stays.")
    record("screenshot.deleted", actor, f"Screenshot of {shot} deleted", subject=shot, screenshot=shot.key)
    _remove(Screenshot.objects.filter(pk=shot.pk))


def clean_up(actor: User | None, policy: CleanupConfig, session: str = "") -> int:
    """Remove the screenshots that are too old or exceed their session's count. Return how many."""
    if actor:
        actor.require_admin("clean up screenshots")
    cutoff = timezone.now() - timedelta(milliseconds=policy.max_age)
    rows = Screenshot.objects.disposable().filter(Q(session_id=storable(session)) if session else Q())
    removed = _remove(rows.filter(created_at__lt=cutoff))
    crowded = rows.values("session_id").annotate(shots=Count("pk")).filter(shots__gt=policy.max_count)
    for session_id in [group["session_id"] for group in crowded]:
        own = rows.filter(session_id=session_id)
        for newest_to_go in own.order_by("-pk").values_list("pk", flat=True)[policy.max_count :][:1]:
            removed += _remove(own.filter(pk__lte=newest_to_go))
    if not session:
        cleaned.send(Screenshot, cutoff=cutoff)
    if removed:
        record(
            "screenshots.cleaned",
            actor,
            f"Clean-up removed {counted(removed, 'screenshot')}",
            removed=removed,
        )
    return removed


def _remove(rows: QuerySet[Screenshot]) -> int:
    """Delete screenshots, each row before its file, so that a crash leaves no row without an image."""
    removed = 0
    while True:
        with transaction.atomic():
            batch = list(rows.values_list("pk", "file", "thumbnail")[:_BATCH])
            Screenshot.objects.filter(pk__in=[pk for pk, *_ in batch]).only("pk").delete()
        if not batch:
            return removed
        removed += len(batch)
        _delete_files([name for _, *names in batch for name in names if name])


def _delete_files(names: list[str]) -> None:
    def delete() -> None:
        for name in names:
            default_storage.delete(name)

    transaction.on_commit(delete)


def _moment(day: date, at: time) -> datetime:
    return timezone.make_aware(datetime.combine(min(max(day, date(1970, 1, 2)), date(9998, 1, 1)), at))
