"""The dashboard as people use it: Chromium against `rice-factor up`."""

import json
import subprocess
import sys

from playwright.sync_api import expect

from tests.support.planting import RUN, RUNNER
from tests.support.repos import PATCH, git, new_file_patch
from tests.support.sandbox import needs_sandbox


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_patch_is_submitted_approved_and_found_in_the_repository(site, page):
    root = site.add_repository()
    page.goto(f"{site.url}/?repo={root.name}")
    expect(page.get_by_text("Welcome people")).to_have_count(0)

    site.installation.json("submit", "-", "--title", "Welcome people", cwd=root, input=PATCH)
    page.get_by_role("link", name="Welcome people").click()
    expect(page.locator(".line.add")).to_have_text("    return 'Welcome, ' + name")
    page.get_by_label("Commit").check()
    button(page, "Approve and land").click()

    expect(page.get_by_role("log")).to_contain_text("Applied.")
    expect(page.locator("#page-header")).to_contain_text("Success")
    assert "Welcome, " in (root / "app.py").read_text()
    assert git(root, "log", "-1", "--format=%s") == "Welcome people\n"


def test_a_line_comment_reaches_the_agent_and_its_revision_is_never_swapped_in(site, page):
    artifact = site.propose(site.add_repository())
    page.goto(f"{site.url}/artifacts/{artifact}/")
    button(page, "Side by side").click()
    page.locator(".line.add .gutter").click()
    page.get_by_placeholder("Comment on line 2").fill("Say <b>Hi</b>")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".line.add .remark")).to_contain_text("Say <b>Hi</b>")
    [comment] = site.artifact(artifact)["comments"]
    assert (comment["path"], comment["line"], comment["side"]) == ("app.py", 2, "new")

    site.agent.post(f"/artifacts/{artifact}/revisions", json={"patch": PATCH.replace("Welcome", "Hi")})
    expect(page.locator("#changed-banner")).to_be_visible()
    expect(page.locator(".line.add > code")).to_contain_text("Welcome")
    button(page, "Approve").click()

    expect(page.locator(".toast")).to_contain_text("not what you saw")
    assert site.artifact(artifact)["status"] == "pending"
    page.get_by_role("link", name="Since revision 1").click()
    expect(page.locator(".line.del")).to_contain_text("Welcome")
    button(page, "Unified").click()


def test_a_shortcut_asks_before_it_decides_and_typing_is_not_a_shortcut(site, page):
    artifact = site.propose(site.add_repository())
    page.goto(f"{site.url}/artifacts/{artifact}/")
    draft = page.get_by_placeholder("Leave a comment")
    draft.press_sequentially("a car")
    site.agent.post(f"/artifacts/{artifact}/comments", json={"body": "Ready when you are"})
    expect(page.locator("#conversation")).to_contain_text("Ready when you are")
    expect(draft).to_have_value("a car")
    draft.blur()

    page.keyboard.press("a")
    expect(page.get_by_role("dialog")).to_contain_text("Approve “Welcome people”?")
    assert site.artifact(artifact)["status"] == "pending"
    page.keyboard.press("Enter")

    expect(page.locator("#decision")).to_contain_text("Approved by admin")


def test_a_long_diff_loads_as_it_is_read(site, page):
    text = "".join(f"row {number}\n" for number in range(1, 3001))
    artifact = site.propose(site.add_repository(), new_file_patch("rows.txt", text))
    page.goto(f"{site.url}/artifacts/{artifact}/")
    assert page.locator(".line").count() < 1500

    page.locator(".part").last.scroll_into_view_if_needed()
    expect(page.locator(".line").last).to_have_text("row 3000")
    page.keyboard.press("Control+f")

    expect(page.locator(".line")).to_have_count(3000)
    assert page.locator(".line > code").all_text_contents() == text.splitlines()


def test_search_filters_the_inbox_while_typing_and_pages_fit_a_phone(site, page):
    root = site.add_repository()
    wide = site.propose(root, new_file_patch(f"{'deep/' * 30}file.txt", "x" * 500), "W" * 200)
    site.propose(root, title="Needle")
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{site.url}/")

    page.get_by_role("searchbox").fill("needle")
    expect(page.locator(".list-title")).to_have_text(["Needle"])
    button(page, "Menu").click()
    page.get_by_role("link", name="Audit").click()

    expect(page.get_by_role("heading", name="Audit trail")).to_be_visible()
    for path in ("/", f"/artifacts/{wide}/", "/audit/"):
        page.goto(site.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_log_resumes_without_gaps_after_the_server_restarts(site, page):
    command = [sys.executable, "-m", "tests.ricefactor.pages.log_writer"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=site.installation.env, **pipes) as writer:

        def write(amount):
            print(amount, file=writer.stdin, flush=True)
            return int(writer.stdout.readline())

        page.goto(f"{site.url}/runs/{writer.stdout.readline().strip()}/")
        expect(page.locator(".log-line")).to_have_count(write(300))
        site.stop_server()
        expect(page.get_by_text("Reconnecting")).to_be_visible()
        write(2500)
        site.start_server()
        total = write(200)

    expect(page.locator(".log-line").last).to_have_text(f"<line> {total}")
    expect(page.locator(".log-line").last).to_be_in_viewport()
    assert page.locator(".log-line").all_text_contents() == [f"<line> {n}" for n in range(1, total + 1)]


@needs_sandbox
def test_an_unnoticed_fault_appears_on_its_line(site, page):
    check = {"command": f"{RUN} test_shop.py", "select": f"{RUN} {{files}}", "fault_budget": 600}
    files = {"run.py": RUNNER, "my shop.py": "# Rules\n", "test_shop.py": "exec(open('my shop.py').read())\n"}
    root = site.add_repository({**files, ".rice-factor.yaml": json.dumps({"checks": {"tests": check}})})
    edit = {"path": "my shop.py", "old": "# Rules\n", "new": "def adult(age):\n    return age >= 18\n"}
    made = site.agent.post("/artifacts", json={"repo": root.name, "title": "Add a rule", "edits": [edit]})
    page.goto(f"{site.url}/artifacts/{made.raise_for_status().json()['id']}/")
    page.get_by_role("link", name="my shop.py:2").click()
    note = page.locator('.line:has(> .gutter[data-new="2"]) > .fault-note')
    expect(note).to_have_text("No test fails if >= is >")
    expect(note).to_be_in_viewport()


def test_a_rule_is_tried_on_past_proposals_while_it_is_typed(site, page):
    root = site.add_repository()
    site.propose(root, title="Past")
    page.goto(f"{site.url}/repositories/")
    page.get_by_role("link", name=root.name, exact=True).click()
    page.get_by_role("link", name="Edit policy").click()
    page.get_by_label("Files that it covers").fill("*.py")
    expect(page.locator("#preview")).to_contain_text("No check ran on it.")

    page.get_by_label("Only if the repository has checks").uncheck()
    expect(page.locator("#preview")).to_contain_text("approved 1 of the last 1 proposal: 1 still open.")

    button(page, "Add a path").click()
    page.keyboard.type("app.py")
    page.keyboard.press("Tab")
    page.keyboard.type("admin")
    expect(page.locator("#preview")).to_contain_text("approved none")
    button(page, "Remove this path").last.click()
    expect(page.locator("#preview")).to_contain_text("approved 1 of")
    button(page, "Save").click()
    expect(page.get_by_text("Up to 50 lines in")).to_be_visible()


def test_a_refused_form_comes_back_filled_in_but_for_its_secret(site, page):
    page.goto(f"{site.url}/sessions/access/")
    form = page.locator("form", has=button(page, "Store"))
    typed = {"Name": "</script> no name", "Value": "not to be kept", "Hosts": "shop.test"}
    for label, text in typed.items():
        form.get_by_label(label).fill(text)
    button(page, "Store").click()

    expect(page.locator(".toast[data-level=error]")).to_be_visible()
    for label, text in (typed | {"Value": ""}).items():
        expect(form.get_by_label(label)).to_have_value(text)
    expect(page.get_by_label("Hosts").first).to_have_value("")
    assert "not to be kept" not in page.content()
