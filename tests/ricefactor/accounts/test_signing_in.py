"""Staying signed in when a password is saved, and being told what was not done while signed out."""

from urllib.parse import parse_qs, urlsplit

import pytest

from ricefactor.accounts import actions
from tests.ricefactor.accounts.conftest import browser_of, is_signed_in

PASSWORD = "a long walk home"


def test_saving_a_password_ends_only_the_other_sessions(teammate):
    form = {"old_password": "the old one", "new_password1": PASSWORD, "new_password2": PASSWORD}
    teammate.set_password("the old one")
    teammate.save()
    browser, elsewhere, refresh = browser_of(teammate), browser_of(teammate), browser_of()
    refresh.cookies["ricefactor_session"] = browser.cookies["ricefactor_session"].value

    browser.post("/account/", form)
    # The page's live refresh left with the old cookie, and its answer arrives last.
    browser.cookies.update(refresh.get("/account/", headers={"X-Live": "1"}).cookies)

    assert [is_signed_in(each) for each in (browser, elsewhere, refresh)] == [True, False, False]


def test_signing_out_ends_the_session(teammate):
    browser = browser_of(teammate)
    browser.post("/sign-out/")
    assert not is_signed_in(browser)


@pytest.mark.parametrize(
    ("button", "way"),
    [("approve", "password"), ("reject", "link"), ("approve", "invitation"), ("comment", "provider")],
)
def test_a_button_pressed_while_signed_out_is_reported_after_signing_in(
    sso, owner, teammate, pending, button, way
):
    sso.save(reviewers="*")
    actions.set_password(teammate, PASSWORD)
    browser, page = browser_of(), f"http://localhost{pending.get_absolute_url()}"
    sent = browser.post(f"/proposals/{pending.pk}/{button}/", headers={"Referer": page})
    assert "that was not done" in browser.get(sent["Location"]).text
    [back] = parse_qs(urlsplit(sent["Location"]).query)["next"]

    if way == "password":
        reply = browser.post("/sign-in/", {"username": "teammate", "password": PASSWORD, "next": back})
    elif way == "link":
        reply = browser.get(urlsplit(actions.create_sign_in_link(owner, teammate)).path)
    elif way == "invitation":
        link = urlsplit(actions.create_password_link(owner, teammate)).path
        reply = browser.post(link, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    else:
        reply = sso.enter(browser=browser, next=back).reply

    assert reply["Location"] == page
    assert "nothing was recorded" in browser.get(page).text
    assert not pending.decisions.exists()
    browser.post("/sign-out/")
    assert "nothing was recorded" not in sso.enter(browser=browser).get("/").text
