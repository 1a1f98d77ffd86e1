from datetime import timedelta

from django.core import checks
from django.core.files.base import ContentFile
from django.utils import timezone

from executor.browser.diff import Region
from ricefactor.screenshots.actions import annotate, set_baseline
from ricefactor.screenshots.files import thumbnail_of
from ricefactor.screenshots.models import Screenshot
from ricefactor.screenshots.tasks import clean_up_when_due
from ricefactor.sessions.models import Session


def test_age_and_count_go_but_evidence_baselines_and_notes_stay(api, shoot, owner, teammate, media):
    old, evidence, baseline, noted = (shoot(hours_ago=25, kept=kept) for kept in (False, True, False, False))
    set_baseline(teammate, baseline, "home")
    annotate(teammate, noted, Region(x=0, y=0, width=1, height=1), "Look")
    thumbnail_of(old)
    recent, lone = [shoot() for _ in range(3)], shoot(session="s2")
    assert api(teammate).post("/screenshots/cleanup").status_code == 403

    assert api(owner).post("/screenshots/cleanup", maxCount=2).json() == {"removed": 2}

    left = {evidence, baseline, noted, *recent[1:], lone}
    assert set(Screenshot.objects.all()) == left
    assert {str(path.relative_to(media)) for path in media.glob("*/*")} == {shot.file.name for shot in left}
    assert [api(owner).delete(f"/screenshots/{shot.key}").status_code for shot in (baseline, lone)] == [
        409,
        200,
    ]


def test_the_schedule_is_kept_across_calls(shoot, settings, tmp_path, monkeypatch):
    settings.RICEFACTOR_HOME = tmp_path
    for schedule, left in [("off", 1), ("daily", 0), ("daily", 1), ("immediate", 0)]:
        monkeypatch.setenv("RICEFACTOR_SCREENSHOT_CLEANUP", schedule)
        shoot(hours_ago=25)
        clean_up_when_due()
        assert Screenshot.objects.count() == left


def test_old_doms_and_recordings_go_with_the_images(api, shoot, owner, media):
    then = timezone.now() - timedelta(hours=25)
    session = Session.objects.create(owner=owner, options={}, status="closed", ended_at=then)
    session.video.save("old/video.webm", ContentFile(b"frames"))
    for number, kept in enumerate([False, True]):
        facts = {"success": True, "metadata": {}, "duration": 1, "compressed_dom": b"x", "created_at": then}
        session.steps.create(number=number, screenshot=shoot(hours_ago=25, kept=kept), **facts)

    api(owner).post("/screenshots/cleanup")

    assert [step.compressed_dom is None for step in session.steps.order_by("number")] == [True, False]
    assert not (media / "old/video.webm").exists()


def test_the_command_line_cleans_up(installation):
    assert installation.json("screenshots", "clean", "--max-age", "0") == {"removed": 0}


def test_a_bad_setting_is_named_at_start(monkeypatch):
    monkeypatch.setenv("RICEFACTOR_SCREENSHOT_CLEANUP", "hourly")

    assert any(
        "RICEFACTOR_SCREENSHOT_CLEANUP" in error.msg for error in checks.run_checks(tags=["ricefactor"])
    )
