"""Two people clear 30 proposals from three agents and each other: by keyboard, and on a phone."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.ricefactor.pages.site import launch
from tests.support.installation import eventually, new_installation
from tests.support.repos import make_repository, new_file_patch
from tests.support.sandbox import needs_sandbox

pytestmark = needs_sandbox
AGENTS = ("claude", "codex", "gemini")
#: It asks a question. Once it is answered, it writes a file.
SCRIPT = """if grep -q 'In euros'; then echo euros > "$(mktemp -p .)"
else echo '{"question": "In which currency?"}'; fi"""
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


class Day:
    """A running installation with the day's proposals, whose ids are in `ids` by title."""

    def __init__(self, installation, browser, folder):
        self.installation, self.browser, self.ids, self.errors = installation, browser, {}, []
        roles = {"ada": "admin", "grace": "reviewer", **dict.fromkeys(AGENTS, "agent")}
        tokens = {name: installation.token(name, role) for name, role in roles.items()}
        (folder / "agent.sh").write_text(SCRIPT)
        installation.json("agent", "add", "scripted", "--command", f"/bin/sh {folder / 'agent.sh'}")
        installation.up()
        self.clients = {name: installation.client(token) for name, token in tokens.items()}
        for name in ("shop", "till"):
            self.post("ada", "/repos", name=name, path=str(make_repository(folder / name)))
        self.post("ada", "/repos/till/checks", name="tests", command="! test -e broken.txt")
        owners = [{"pattern": "pay/**", "reviewers": ["grace"]}]
        policy = {"allow_self_approval": False, "required_reviewers": owners}
        self.clients["ada"].patch("/repos/shop/policy", json=policy).raise_for_status()

    def post(self, by, route, /, **body):
        reply = self.clients[by].post(route, json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def propose(self, title, path=None, by=None, repo="shop", patch=None):
        patch = patch or new_file_patch(path or f"{title.replace(' ', '')}.txt", f"{title}\n")
        made = self.post(by or AGENTS[len(self.ids) % 3], "/artifacts", repo=repo, title=title, patch=patch)
        self.ids[title] = made["id"]
        return self.read(title)

    def read(self, title):
        return self.clients["ada"].get(f"/artifacts/{self.ids[title]}?wait=60").json()

    def fill(self):
        for number in range(1, 9):
            self.propose(f"Ready {number}")
        self.propose("Flagged 1", ".github/workflows/one.yml")
        self.propose("By Grace", by="grace")
        for number in (1, 2):
            self.propose(f"Checked {number}", repo="till")
        for number in range(1, 5):
            self.propose(f"Payment {number}", f"pay/{number}.txt")
        for title in ("Assigned 1", "Assigned 2", "Assigned 3", "Flagged 2"):
            made = self.propose(title, ".github/workflows/two.yml" if "Flagged" in title else None)
            self.post("ada", f"/proposals/{made['id']}/assignee", assignee="grace")
        self.propose("By Ada", by="ada")
        for number in (1, 2, 3):
            self.propose(f"Failing {number}", "broken.txt", repo="till")
        self.propose("Unusable", patch="--- a/none.py\n+++ b/none.py\n@@ -1 +1 @@\n-a\n+b\n")
        for title, route in (("Sent back", "request-changes"), ("Rejected", "reject")):
            made = self.propose(title)
            self.post("ada", f"/artifacts/{made['id']}/{route}", digest=made["digest"], reason="Too wide")
        for by, title in (("ada", "Task of Ada"), ("grace", "Task of Grace"), ("codex", "Wish")):
            self.ids[title] = self.post(by, "/builds", repo="till", task=title, agent="scripted")["id"]
            if by != "codex":
                self.clients[by].get(f"/builds/{self.ids[title]}?wait=60")

    def sign_in(self, name, **device):
        """Return a page with the person's inbox, and the list of the proposals that it goes on to open."""
        page, opened = self.browser.new_context(**device).new_page(), []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on(
            "framenavigated", lambda at: opened.extend(re.findall(r"/(?:artifacts|builds)/(.{36})", at.url))
        )
        link = self.installation.run("login-link", name).stdout.split("/sign-in/")[1].split()[0]
        page.goto(f"{self.installation.url}/sign-in/{link}")
        return page, opened


@pytest.fixture
def day(tmp_path):
    expect.set_options(timeout=60_000)
    with new_installation(tmp_path / "home") as installation, sync_playwright() as playwright:
        day = Day(installation, launch(playwright), tmp_path)
        day.fill()
        yield day
        assert day.errors == []


def rows(page):
    return page.locator("#proposals .list-title")


def row(page, title):
    return page.locator(".inbox-row", has=page.get_by_role("link", name=title, exact=True))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def go(page, *keys):
    """Press keys, the last of which leads to another page."""
    press(page, *keys[:-1])
    with page.expect_navigation():
        press(page, keys[-1])


def move_to(page, title):
    """Press `j` or `k` until that row has the focus."""
    for key in "j" * 16 + "k" * 16:
        if page.evaluate("document.activeElement.textContent") == title:
            return
        press(page, key)
    raise AssertionError(f"{title} was not reached")


def tick(page, *titles):
    for title in titles:
        move_to(page, title)
        press(page, "x")


def by_keyboard(day, page):
    ready = [f"Ready {number}" for number in range(1, 9)]
    mine = ["Task of Ada", "Wish", *ready, "Flagged 1", "By Grace", "Checked 1", "Checked 2"]
    expect(rows(page)).to_have_text(mine)
    expect(page.locator("#waiting-count")).to_contain_text("14")
    assert page.locator(".inbox-row .badge").count() == len(mine)
    assert [each["id"] for each in Axe().run(page).response["violations"] if each["impact"] != "minor"] == []

    # A refresh keeps the ticks, and a ticked row keeps the digest that it listed.
    tick(page, *ready[:5], "Flagged 1")
    revision = {"patch": new_file_patch("Ready5.txt", "Something else\n" * 2)}
    day.post(AGENTS[4 % 3], f"/artifacts/{day.ids['Ready 5']}/revisions", **revision)
    expect(row(page, "Ready 5")).to_contain_text("changed since you ticked it")
    expect(page.locator("#chosen-count")).to_have_text("5 chosen")
    go(page, "a", "Enter")
    expect(page.locator("#results")).to_contain_text("1 of 5 did not go through")
    assert [day.read(title)["status"] for title in ready[3:5]] == ["approved", "pending"]

    # Ticks outlast a look at another proposal.
    tick(page, "Ready 6", "Wish")
    move_to(page, "Flagged 1")
    go(page, "Enter")
    go(page, "a", "Enter")
    go(page, "g", "i")
    press(page, "r")
    page.keyboard.type("Not today")
    go(page, "Control+Enter")
    expect(page.locator("#results")).to_contain_text("2 proposals decided")

    move_to(page, "Task of Ada")
    press(page, "e")
    page.keyboard.type("In euros")
    go(page, "Control+Enter")
    expect(row(page, "Task of Ada")).to_contain_text("Diff by scripted for ada")
    tick(page, "Ready 5", "By Grace", "Checked 1", "Checked 2", "Task of Ada")
    go(page, "Shift+A", "Enter")
    expect(rows(page)).to_have_text(["Ready 7", "Ready 8"])

    move_to(page, "Ready 7")
    go(page, "Enter")
    go(page, "Shift+A", "Enter")
    go(page, "n")
    expect(page.locator("h1")).to_have_text("Ready 8")
    press(page, "c")
    page.keyboard.type("Add a test")
    go(page, "Control+Enter")
    go(page, "n")
    expect(page.get_by_role("heading", name="Nothing needs you")).to_be_visible()


def on_a_phone(day, page):
    def tap(name, within=page):
        within.get_by_role("button", name=name, exact=True).tap()

    def confirm(name):
        tap(name, page.locator("#bulk"))
        with page.expect_navigation():
            tap(name, page.locator("#confirm"))

    plain = [
        *(f"Payment {number}" for number in range(1, 5)),
        *(f"Assigned {number}" for number in (1, 2, 3)),
    ]
    expect(rows(page)).to_have_text(["Task of Grace", *plain, "Flagged 2", "By Ada"])
    expect(row(page, "Payment 1")).to_contain_text("asked of you")
    expect(row(page, "Flagged 2").get_by_role("checkbox")).to_be_disabled()
    page.get_by_label("Choose all").tap()
    expect(page.locator("#chosen-count")).to_have_text("8 chosen")
    expect(page.get_by_role("button", name="Reject", exact=True)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    confirm("Approve and land")

    expect(row(page, "Task of Grace")).to_contain_text("In which currency?")
    page.get_by_placeholder("Answer the agent").fill("In euros")
    tap("Answer")
    row(page, "Task of Grace").get_by_role("checkbox").tap()
    confirm("Approve and land")
    with page.expect_navigation():
        page.get_by_role("link", name="Flagged 2").tap()
    with page.expect_navigation():
        tap("Approve and land")
    page.goto(day.installation.url)
    expect(page.get_by_role("heading", name="Nothing needs you")).to_be_visible()
    page.get_by_role("link", name="Needs work").tap()
    expect(rows(page)).to_have_text(
        ["Ready 8", "Sent back", "Unusable", "Failing 3", "Failing 2", "Failing 1"]
    )


@pytest.mark.timeout(600)
def test_each_that_needs_a_person_is_decided_and_no_other_is_opened(day):
    assert len(day.ids) == 30
    page, opened = day.sign_in("ada", bypass_csp=True)
    by_keyboard(day, page)
    assert set(opened) == {day.ids[title] for title in ("Flagged 1", "Ready 7", "Ready 8")}
    page.close()
    eventually(lambda: day.read("By Grace")["status"] == "applied")

    page, opened = day.sign_in("grace", **PHONE)
    on_a_phone(day, page)
    assert set(opened) == {day.ids["Flagged 2"]}
    left = day.clients["ada"].get("/proposals?status=pending").json()["items"]
    assert sorted(each["title"] for each in left) == ["Failing 1", "Failing 2", "Failing 3"]
