"""A real server with an agent that proposes through the API, for tests in a browser."""

from itertools import count
from urllib.parse import urlsplit

from executor.browser.discovery import find_browser
from tests.support.repos import FILES, PATCH, make_repository


def launch(playwright):
    browser = find_browser()
    assert browser, "These tests need Chromium; `rice-factor doctor` says how to get it."
    quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    return playwright.chromium.launch(executable_path=browser.path, args=quiet)


class Site:
    def __init__(self, installation, context, folder):
        self.installation, self.context, self.folder = installation, context, folder
        self.numbers = count(1)
        self.server = installation.up()
        self.url = installation.url
        page = context.new_page()
        page.goto(installation.sign_in_link)
        page.goto(f"{self.url}/tokens/")
        page.get_by_role("button", name="New token").click()
        page.get_by_label("Name", exact=True).fill("robot")
        page.get_by_role("button", name="Create token").click()
        self.agent = installation.client(page.locator(".command code").inner_text())
        self.page = page

    def add_repository(self, files=FILES):
        root = make_repository(self.folder / f"project-{next(self.numbers)}", files)
        self.page.goto(f"{self.url}/repositories/")
        self.page.get_by_role("button", name="Add repository").click()
        self.page.get_by_label("Name", exact=True).fill(root.name)
        self.page.get_by_label("Path").fill(str(root))
        self.page.get_by_role("button", name="Add", exact=True).click()
        self.page.get_by_role("heading", name=root.name).wait_for()
        self.page.goto("about:blank")
        return root

    def propose(self, root, patch=PATCH, title="Welcome people"):
        """Returns the artifact's id."""
        made = self.agent.post("/artifacts", json={"repo": root.name, "title": title, "patch": patch})
        return self.artifact(made.raise_for_status().json()["id"])["id"]

    def artifact(self, identifier):
        return self.agent.get(f"/artifacts/{identifier}?wait=60").raise_for_status().json()

    def stop_server(self):
        self.server.terminate()
        self.server.wait(60)

    def start_server(self):
        self.server = self.installation.up(port=urlsplit(self.url).port)
