"""Every change to a page is found, nothing else is, and what was not seen is said."""

from functools import partial
from unittest.mock import AsyncMock

import pytest

from executor.browser import accessibility, find_browser
from tests.support.pages import ALL_RESTLESS, CHANGES, RESTLESS, WHILE_IN_VIEW, comparing

pytestmark = pytest.mark.skipif(not find_browser(), reason="no browser is installed")
#: These get a window of the usual width, which goes across them in fewer strides.
WIDE = ("far right", "in a sideways panel", "in a panel taller than the one around it")


@pytest.fixture(scope="module")
def compare():
    """The window is narrow, as most of the work is in drawing and encoding its pixels."""
    with comparing() as compare:
        yield partial(compare, viewport={"width": 640, "height": 720})


@pytest.mark.parametrize("kind", CHANGES)
def test_a_change_is_found(compare, kind, monkeypatch):
    """Only a lost label is for axe-core to find. The others must be found without it, which is quicker."""
    if kind != "lost label":
        monkeypatch.setattr(accessibility, "violations", AsyncMock(return_value={}))
    page, before, after = CHANGES[kind]
    window = {"viewport": {}} if kind in WIDE else {}
    assert compare(page.format(before), page.format(after), noise="$TIME" in page, **window).found


def test_clocks_random_values_and_animations_do_not_count(compare):
    found = compare(ALL_RESTLESS, ALL_RESTLESS + "<!-- a comment -->")
    assert (found.found, found.unseen, len(found.ignored)) == (False, [], 3), found


def test_an_unchanged_page_that_reveals_on_scrolling_is_the_same(compare):
    page = WHILE_IN_VIEW["observer"].format("red")
    found = compare(page, page, noise=False)
    assert (found.found, found.unseen) == (False, []), found


def test_scrolling_leaves_a_message_time_to_be_asserted(compare):
    page = (
        RESTLESS["counter"].replace("<p", "<p style='position:fixed'") + '<div style="height:2500px"></div>'
    )
    page += "<p id=m>Saved</p><script>setTimeout(() => m.remove(), 3000)</script>"
    check = {"action": "ASSERT_TEXT", "parameters": {"text": "Saved", "timeout": 1000}}
    assert compare(page, page, then=[check], noise=False).unseen == []


def test_a_change_to_text_that_never_shows_is_not_called_the_same(compare):
    found = compare("<p style='opacity:0'>80</p>", "<p style='opacity:0'>8000</p>")
    assert (found.found, found.unseen) == (False, ["Text that stayed invisible differs, such as “8000”."])


def test_what_changed_is_said_in_words(compare):
    found = compare(
        "<button>Pay</button><p>12.00</p>",
        "<a href=/>Help</a><p>99.00</p><input><script>fetch('/missing'); oops()</script>",
    )
    assert (found.vanished, found.appeared) == (["button “Pay”"], ["link “Help”", "field"])
    assert (found.text_removed, found.text_added) == (["Pay", "12.00"], ["Help", "99.00"])
    assert "oops is not defined" in found.console_errors
    assert found.failed_requests[0].endswith("/missing: 404")
    assert any("(label, critical)" in violation for violation in found.violations)


NOISE = "<canvas id=c></canvas><script>x = c.getContext('2d'); x.fillStyle = '#' + '$ID'.slice(0, 6); x.fillRect(0, 0, 99, 99)</script>"


@pytest.mark.parametrize(
    ("page", "options", "reason"),
    [
        ("", {"path": "/missing"}, "status 404"),
        (
            "",
            {"then": [{"action": "CLICK", "parameters": {"selector": "#no", "timeout": 1}}]},
            "the step failed",
        ),
        ("<script>document.body.replaceChildren()</script>", {}, "the page is blank"),
        ("<script>fetch('/never')</script>", {"timeouts": {"resources": 300}}, "still loading"),
        (
            '<div style="height:49000px"></div>',
            {"viewport": {"width": 200, "height": 2000}},
            "goes on beyond",
        ),
        (NOISE, {}, "change by themselves"),
    ],
    ids=lambda value: value if isinstance(value, str) and "<" not in value else "",
)
def test_what_was_not_seen_is_said(compare, page, options, reason):
    found = compare(page, page, **options)
    assert (found.found, reason in " ".join(found.unseen)) == (False, True), found


def test_what_changes_by_itself_beside_changing_text_is_not_called_the_same(compare):
    page = f"<p>$TIME $ID {NOISE}</p>"
    found = compare(page, page)
    assert (found.found, "Mask" in " ".join(found.unseen)) == (False, True), found


def test_a_mask_hides_only_what_it_selects(compare):
    same = compare(NOISE, NOISE, mask=["#c"])
    assert (same.found, same.unseen) == (False, [])
    assert compare(f"{NOISE}<hr>", f"{NOISE}<hr color=red>", mask=["#c"]).found


def test_a_page_that_waits_on_its_clock_still_gets_there(compare):
    page = "<script>setTimeout(() => document.body.insertAdjacentHTML('beforeend', '<button onclick=this.append(`{}`)>Go</button>'), 2500)</script>"
    found = compare(
        page.format("ne"), page.format("od"), then=[{"action": "CLICK", "parameters": {"selector": "button"}}]
    )
    assert (found.appeared, found.unseen) == (["button “Good”"], [])


def test_a_panel_that_changes_height_gives_pairs_of_pictures(compare, monkeypatch):
    monkeypatch.setattr(accessibility, "violations", AsyncMock(return_value={}))
    page = "<main style='height:{}px;overflow:auto'><p style='height:700px'>Top</p>End</main>"
    found = compare(page.format(400), page.format(300), noise=False)
    assert (None in found.pictures.values(), len(found.resized)) == (False, 1)
    assert [after.rpartition(", ")[2] for _, after in found.pairs.values()][:2] == [
        "225 px down",
        "450 px down",
    ]
