"""Our own pages have no serious violation that axe-core finds, in light or dark."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from executor.browser import find_browser
from tests.ricefactor.pages.site import launch
from tests.support.installation import new_installation
from tests.support.sandbox import needs_sandbox

pytestmark = [needs_sandbox, pytest.mark.skipif(not find_browser(), reason="no browser is installed")]
LISTS = "/ /queue/ /artifacts/new/ /runs/ /builds/ /sessions/ /screenshots/ /audit/ /repositories/ /people/"
LISTS += " /sessions/access/ /people/forge-accounts/ /screenshots/baselines/ /tasks/new/"
LISTS += " /tokens/ /account/ /notifications/ /workers/ /repositories/1/ /repositories/1/checks/"
LISTS += " /repositories/1/policy/ /insights/ /account/keys/ /budgets/"
#: Where to find one page of each other kind.
LINKS = {
    "/?tab=all&q=grid": "a.list-title",
    "/?tab=all&q=fifth": "a.list-title",
    "/runs/": "a.list-title",
    "/builds/?q=Say": "a.list-title",
    "/builds/?q=recipes": "a.list-title",
}


@pytest.mark.timeout(600)
def test_the_demos_pages(tmp_path):
    with new_installation(tmp_path / "home") as installation, sync_playwright() as playwright:
        installation.up("--demo")
        page = launch(playwright).new_context(bypass_csp=True).new_page()
        page.goto(installation.sign_in_link)
        page.get_by_text("1 console error").wait_for(timeout=240_000)
        paths, found = LISTS.split(), []
        for start, link in LINKS.items():
            page.goto(installation.url + start)
            paths.append(page.locator(link).first.get_attribute("href"))
        for path in [*paths, f"{paths[-5].replace('proposals', 'artifacts')}file/?path=README.md"]:
            assert page.goto(installation.url + path).ok, path
            for scheme in ("light", "dark"):
                page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
                found += [
                    (path, scheme, violation["id"], violation["nodes"][0]["html"][:200])
                    for violation in Axe().run(page).response["violations"]
                    if violation["impact"] in ("serious", "critical")
                ]
    assert found == []
