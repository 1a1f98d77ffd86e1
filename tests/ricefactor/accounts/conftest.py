"""Single sign-on through the pages, against a provider on loopback."""

import pytest
from django.test import Client

from ricefactor.accounts.models import User
from tests.support.provider import CLIENT_ID, LoopbackProvider

BACKEND = "django.contrib.auth.backends.ModelBackend"


def browser_of(user=None):
    browser = Client(headers={"Host": "localhost"})
    if user:
        browser.force_login(user, BACKEND)
    return browser


def is_signed_in(browser):
    return browser.get("/tokens/").status_code == 200


class SignOn:
    def __init__(self, provider, admin):
        self.provider, self.admin = provider, browser_of(admin)

    def save(self, by=None, **settings):
        """Save the settings page, and return the page that follows."""
        form = {"name": "Acme", "issuer": self.provider.url, "client_id": CLIENT_ID, "secret": "dummy"}
        form |= {"scopes": "openid email", "all_repositories": True, "is_active": True}
        return (by or self.admin).post("/people/sign-on/", form | settings, follow=True)

    def answer(self, id_token, userinfo, browser=None, **form):
        """Sign in with these answers from the provider. The browser's `reply` is the callback's."""
        self.provider.id_token, self.provider.userinfo = {"sub": "1", **id_token}, userinfo
        browser = browser or browser_of()
        url = browser.post("/sign-in/sso/", form)["Refresh"].partition("url=")[2]
        browser.reply = browser.get(self.provider.callback_for(url))
        return browser

    def enter(self, name="joiner", groups=(), browser=None, **form):
        claims = {"sub": name, "preferred_username": name, "groups": list(groups)}
        claims |= {"email": f"{name}@example.com", "email_verified": True}
        return self.answer(claims, {}, browser, **form)

    def change(self, name, **fields):
        """Save the person's page."""
        form = {"role": "reviewer", "all_repositories": True, "is_active": True} | fields
        return self.admin.post(f"/people/{User.objects.get(username=name).pk}/", form)


@pytest.fixture(scope="package")
def loopback_provider():
    with LoopbackProvider() as provider:
        yield provider


@pytest.fixture
def sso(loopback_provider, owner, monkeypatch, settings):
    monkeypatch.setenv("no_proxy", "*")
    settings.RICEFACTOR_REQUESTS_PER_SECOND = 100_000  # Token ids repeat from test to test.
    return SignOn(loopback_provider, owner)
