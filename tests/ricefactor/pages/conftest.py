"""Signed-in test clients, and a real browser on a real server."""

import pytest
from django.test import Client
from playwright.sync_api import expect, sync_playwright

from tests.ricefactor.pages.site import Site, launch
from tests.support.installation import new_installation


@pytest.fixture
def as_user(database):
    """`as_user(user)` is a client with that user signed in."""

    def sign_in(user):
        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return sign_in


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A running installation, and a browser that has followed the link it printed."""
    folder = tmp_path_factory.mktemp("site")
    expect.set_options(timeout=60_000)
    with new_installation(folder / "home") as installation, sync_playwright() as playwright:
        yield Site(installation, launch(playwright).new_context(), folder)


@pytest.fixture
def page(site):
    """A new tab. A script error or a breach of the content security policy fails the test."""
    page, problems = site.context.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
    yield page
    page.close()
    assert problems == []
