import io
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone
from PIL import Image

from executor.browser.images import OCR_HINT, can_read_text
from ricefactor.screenshots.models import Screenshot
from ricefactor.screenshots.tasks import read_new_screenshots


def shown(client, **query):
    return list(client.get("/screenshots/", query).context["page"])


def test_filters_by_session_action_and_date(signed_in, shoot):
    old, click, other = shoot(hours_ago=72), shoot(action="CLICK_ELEMENT"), shoot(session="s2")
    yesterday = (timezone.now() - timedelta(days=1)).date()

    assert shown(signed_in) == [other, click, old]
    assert shown(signed_in, session="s1") == [click, old]
    assert shown(signed_in, action="CLICK_ELEMENT") == [click]
    assert shown(signed_in, until=yesterday) == [old]
    assert shown(signed_in, since=yesterday, session="s1") == [click]
    assert len(shown(signed_in, since="soon", until="9999-12-31")) == 3
    assert "<i>Shop" not in signed_in.get("/screenshots/").text


def test_pages_follow_each_other_with_the_same_number_of_queries(
    signed_in, shoot, django_assert_max_num_queries
):
    shots = [shoot() for _ in range(40)]

    with django_assert_max_num_queries(12):
        first = signed_in.get("/screenshots/").context["page"]

    assert [*first, *shown(signed_in, before=first.older)] == shots[::-1]


@pytest.mark.skipif(not can_read_text(), reason=OCR_HINT)
def test_text_in_the_image_becomes_searchable(signed_in, shoot, api, agent):
    invoice, unread = shoot("Invoice overdue", hours_ago=1), shoot("Welcome back")
    assert shown(signed_in, q="overdue") == []

    read_new_screenshots()

    assert shown(signed_in, q="OVERDUE invoice") == [invoice]
    assert api(agent).get(f"/screenshots/{unread.key}/metadata").json()["text"] == "Welcome back"
    found = api(agent).get("/screenshots", q="welcome").json()["items"]
    assert [item["screenshotId"] for item in found] == [unread.key]


def test_a_thumbnail_is_made_once_and_only_for_those_who_may_look(signed_in, shoot, media, outsider):
    shot = shoot()
    for _ in range(2):
        assert (
            Image.open(io.BytesIO(signed_in.get(f"/screenshots/{shot.key}/thumbnail").content)).format
            == "WEBP"
        )
    assert len(list(media.glob("*/*.webp"))) == 1

    signed_in.force_login(outsider, "django.contrib.auth.backends.ModelBackend")
    assert shown(signed_in) == []
    for part in ("", "image", "thumbnail"):
        assert signed_in.get(f"/screenshots/{shot.key}/{part}").status_code == 404


def test_days_are_those_of_the_readers_zone(signed_in, shoot):
    shot = shoot()
    Screenshot.objects.update(created_at=datetime(2026, 3, 1, 20, tzinfo=UTC))

    for zone, day in (("Asia/Tokyo", "2026-03-02"), ("America/Lima", "2026-03-01"), ("../x", "2026-03-01")):
        signed_in.cookies["zone"] = zone
        assert shown(signed_in, since=day, until=day) == [shot]
