"""A second look in Chromium: comments and drafts stay on their lines, whatever happens to the page."""

import re

from playwright.sync_api import expect

LONG = "".join(f"row_{number} = {number}\n" for number in range(1, 101))
PATH = "my (till).py"
TEN, FIFTY, NINETY = ({"path": PATH, "old": f"= {n}\n", "new": f"= -{n}\n"} for n in (10, 50, 90))
TOP = {"path": PATH, "old": "row_1 = 1\n", "new": "import os\nrow_1 = 1\n"}


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def row(page, number, side="new"):
    return page.locator(f'.line:has(> .gutter[data-{side}="{number}"])')


def write(page, number, text, side="new", send=False):
    line = row(page, number, side)
    line.locator(".gutter").click()
    line.locator(".thread > form textarea").fill(text)
    if send:
        page.keyboard.press("Control+Enter")
        expect(line.locator(".remark")).to_be_visible()


def test_comments_and_drafts_outlast_everything_but_sending(site, page):
    root = site.add_repository({PATH: LONG})
    words = {"title": "Negate", "description": "## Why\nRows are **negative** now.\n\n- `row_10`\n- `row_50`"}
    made = site.agent.post("/artifacts", json={"repo": root.name, "edits": [TEN, FIFTY, NINETY], **words})
    artifact = site.artifact(made.raise_for_status().json()["id"])["id"]
    address = f"{site.url}/artifacts/{artifact}/"
    page.goto(address)
    write(page, 10, "Why **negative**?", send=True)
    write(page, 90, "Keep this", side="old", send=True)
    write(page, 50, "Is this right?", send=True)
    button(row(page, 10), "Reply").click()
    page.keyboard.type("My reply")
    write(page, 11, "My line")
    write(page, 90, "My dropped line")
    button(row(page, 90), "Edit the code").click()
    page.get_by_label("The new code").fill("row_90 = 0\n")
    general = page.get_by_placeholder("Leave a comment")
    general.fill("My summary")

    def drafts_are_kept(shift=0):
        expect(row(page, 10 + shift).locator(".remark textarea")).to_have_value("My reply")
        expect(row(page, 11 + shift).locator("textarea")).to_have_value("My line")
        expect(general).to_have_value("My summary")

    button(page, "Whole file").click()
    expect(row(page, 30)).to_be_visible()
    drafts_are_kept()
    site.agent.post(f"/artifacts/{artifact}/comments", json={"body": "Still here"})
    expect(page.locator("#conversation")).to_contain_text("Still here")
    drafts_are_kept()

    # The session expires before the request is sent.
    reason = page.get_by_label("What should change?")
    button(page, "Request changes").click()
    expect(page.locator("#request-changes")).to_contain_text("5 unsent comments")
    reason.fill("My reason")
    cookies = site.context.cookies()
    site.context.clear_cookies(name=re.compile("session"))
    button(page, "Send request").click()
    page.wait_for_url("**/sign-in/**")

    # Someone else signs in on this browser.
    site.installation.json("user", "add", "second", "--role", "admin")
    page.goto(re.search(r"http\S+", site.installation.run("login-link", "second").stdout)[0])
    page.goto(address)
    expect(row(page, 10).locator(".remark")).to_be_visible()
    assert (
        page.locator("textarea").evaluate_all("areas => areas.filter(each => /^My/.test(each.value))") == []
    )

    site.context.add_cookies(cookies)
    page.goto(address)
    drafts_are_kept()
    expect(row(page, 90).get_by_label("The new code")).to_have_value("row_90 = 0\n")
    button(page, "Request changes").click()
    expect(reason).to_have_value("My reason")
    button(page, "Send request").click()
    expect(page.locator(".toast")).to_contain_text("Changes requested")
    page.goto(address)
    drafts_are_kept()
    expect(reason).to_have_value("")

    button(page, "Drop hunk").last.click()
    button(page.locator("#confirm"), "Drop").click()
    expect(page.locator("#page-header")).to_contain_text("revision 2 of 2")
    drafts_are_kept()
    expect(row(page, 90, "old").locator(".remark")).to_contain_text("Keep this")
    expect(row(page, 90).locator("form").first).to_contain_text("The code has changed since.")
    expect(row(page, 90).locator("textarea").last).to_have_value("```\nrow_90 = 0\n```")

    edits = [TOP, TEN, FIFTY | {"new": "= -55\n"}]
    site.agent.post(f"/artifacts/{artifact}/revisions", json={"edits": edits}).raise_for_status()
    site.artifact(artifact)
    page.get_by_role("link", name="Reload").click()
    drafts_are_kept(shift=1)
    expect(row(page, 11).locator(".remark strong").last).to_have_text("negative")
    expect(row(page, 91).locator(".remark")).to_contain_text("Keep this")
    expect(row(page, 51).locator(".remark")).to_contain_text(re.compile("Line changed.*row_50 = -50", re.S))

    page.get_by_role("link", name="Since revision 2").click()
    expect(page.locator(".line.add > code")).to_have_text(["import os", "row_50 = -55"])
    expect(row(page, 51).locator(".remark")).to_contain_text("Is this right?")
    drafts_are_kept(shift=1)
    button(row(page, 12), "Comment").click()
    expect(row(page, 12).locator(".remark")).to_contain_text("My line")
    sent = site.artifact(artifact)["comments"][-1]
    assert (sent["body"], sent["line"], sent["line_state"]) == ("My line", 12, "unchanged")
    page.reload()
    expect(general).to_have_value("My summary")
    expect(row(page, 12).locator(".remark")).to_be_visible()
    expect(row(page, 12).locator("textarea")).to_have_count(0)


def test_drafts_outlast_a_refused_decision_and_an_approval(site, page):
    artifact = site.propose(site.add_repository())
    page.goto(f"{site.url}/artifacts/{artifact}/")
    general, title = page.get_by_placeholder("Leave a comment"), page.locator("#new-title")
    general.fill("My summary")
    page.locator("[data-open=describe]").click()
    title.fill("My title")
    page.reload()
    page.locator("[data-open=describe]").click()
    expect(title).to_have_value("My title")
    button(page, "This is your draft. Discard it").click()
    expect(title).to_have_value("Welcome people")
    page.keyboard.press("Escape")

    button(page, "Reject").click()
    page.locator("#reject-reason").fill("My reason")
    page.locator("#reject [name=digest]").evaluate("input => input.value = '0'.repeat(64)")
    button(page, "Reject proposal").click()
    expect(page.locator(".toast[data-level=error]")).to_be_visible()
    page.reload()
    button(page, "Approve").click()
    expect(page.locator(".toast[data-level=success]")).to_be_visible()
    expect(general).to_have_value("My summary")
    expect(page.locator("#reject-reason")).to_have_value("My reason")
    expect(title).to_have_value("Welcome people")
