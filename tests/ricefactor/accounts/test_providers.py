"""The rules match what each provider really sends, and never an address that it has not verified."""

import pytest

from ricefactor.accounts.models import User
from ricefactor.people import claims
from tests.ricefactor.accounts.conftest import is_signed_in

ADDRESS = {"email": "joiner@example.com"}
VERIFIED = ADDRESS | {"email_verified": True}
OTHER = {"email": "joiner@example.org", "email_verified": True}
GITLAB = (VERIFIED | {"groups_direct": ["shop"]}, VERIFIED | {"groups": ["shop", "shop/Web"]})

#: The rule, the ID token, userinfo, and what the refusal says if there is one.
ANSWERS = {
    "okta address": ("joiner@example.com", ADDRESS, VERIFIED, ""),
    "okta domain": ("@example.com", ADDRESS, VERIFIED, ""),
    "okta group": ("group:Web", ADDRESS, VERIFIED | {"groups": ["Web"]}, ""),
    "okta unverified": ("@example.com", ADDRESS, ADDRESS | {"email_verified": False}, "no verified"),
    "gitlab inherited group": ("group:shop/web", *GITLAB, ""),
    "gitlab other group": ("group:shop/api", *GITLAB, "not among"),
    "entra verified": ("@example.com", ADDRESS | {"xms_edov": True}, ADDRESS, ""),
    "entra unverified": ("@example.com", ADDRESS | {"xms_edov": False}, ADDRESS, "xms_edov"),
    "entra silent": ("@example.com", ADDRESS | {"preferred_username": "a@example.com"}, ADDRESS, "xms_edov"),
    "entra group": ("group:0A1b", {"groups": ["0a1b"]}, {}, ""),
    "entra too many groups": ("group:0a1b", {"_claim_names": {"groups": "src1"}}, {}, "too many groups"),
    "verified as text": ("@example.com", ADDRESS | {"email_verified": "true"}, {}, ""),
    "unverified as text": ("@example.com", ADDRESS | {"email_verified": "false"}, {}, "no verified"),
    "one group as text": ("group:web", {"groups": "web"}, {}, ""),
    "another address is verified": ("@example.com", ADDRESS, OTHER, "not among"),
    "the two disagree": ("@example.com", ADDRESS | {"email_verified": False}, VERIFIED, "no verified"),
    "userinfo of someone else": ("@example.com", ADDRESS, VERIFIED | {"sub": "2"}, "failed"),
    "userinfo down, not needed": ("@example.com", VERIFIED, None, ""),
    "userinfo down, address needed": ("@example.com", ADDRESS, None, "500"),
    "userinfo down, groups needed": ("group:web", VERIFIED, None, "500"),
}
GOOGLE = {
    "workspace": ("@example.com", VERIFIED | {"hd": "example.com"}, ""),
    "private account": ("@example.com", VERIFIED, "Google Workspace"),
    "another workspace": ("@example.com", VERIFIED | {"hd": "example.org"}, "Google Workspace"),
    "private account, named": ("joiner@example.com", VERIFIED, ""),
    "gmail": ("@gmail.com", VERIFIED | {"email": "joiner@gmail.com"}, ""),
}


def assert_outcome(browser, refusal):
    assert (is_signed_in(browser), User.objects.count()) == ((False, 1) if refusal else (True, 2))
    assert refusal in browser.reply.text


@pytest.mark.parametrize("case", ANSWERS)
def test_rules_match_each_providers_answer(sso, case):
    rule, id_token, userinfo, refusal = ANSWERS[case]
    sso.save(reviewers=rule)
    assert_outcome(sso.answer(id_token, userinfo), refusal)


@pytest.mark.parametrize("case", GOOGLE)
def test_a_google_domain_rule_needs_the_workspace(sso, monkeypatch, case):
    monkeypatch.setattr(claims, "GOOGLE_ISSUER", sso.provider.url)
    rule, answer, refusal = GOOGLE[case]
    sso.save(reviewers=rule)
    assert_outcome(sso.answer(answer, answer), refusal)


def test_an_outage_of_userinfo_removes_nobody(sso):
    sso.save(reviewers="group:shop")
    browser = sso.answer(*GITLAB)
    assert not is_signed_in(sso.answer(GITLAB[0], None))
    assert is_signed_in(browser)


def test_userinfo_about_someone_else_admits_nobody(sso):
    sso.save(reviewers="group:web")
    browser = sso.answer({"preferred_username": "joiner"}, {"sub": "2", "groups": ["web"]})
    assert "invalid_userinfo" in browser.reply.text and not is_signed_in(browser)
