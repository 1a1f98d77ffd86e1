"""Which tab lists what, for whom, and what a row lets a person do."""

import re

from ricefactor.approvals import turns
from ricefactor.builds.models import Build
from ricefactor.runs.dispatch import run_inline
from ricefactor.runs.models import Run
from tests.ricefactor.pages.test_lists import titles
from tests.support.repos import new_file_patch


def test_an_assigned_proposal_moves_to_its_assignees_inbox(propose, as_user, teammate, owner, outsider):
    theirs, _ = propose(title="Theirs"), propose(new_file_patch("b"), title="Anyone's", by=owner)
    browser, address = as_user(teammate), f"/proposals/{theirs.pk}/assign/"

    def found(**query):
        return titles(browser.get("/", query).text)

    assert "may not decide it" in browser.post(address, {"assignee": "outsider"}, follow=True).text
    page = browser.post(address, {"assignee": "owner"}, follow=True).text
    assert '<option value="owner" selected>' in page and 'value="outsider"' not in page

    assert found() == found(tab="all", assignee="(nobody)") == ["Anyone&#x27;s"]
    assert found(tab="waiting") == found(tab="all", assignee="owner") == found(tab="all", agent="agent")
    waiting = browser.get("/?tab=waiting").text
    assert titles(waiting) == ["Theirs"] and "asked of owner" in waiting and "outsider" not in waiting
    assert re.search(r'id="waiting-count" data-live>\s*(\d+)', waiting)[1] == "1"
    assert "asked of you" in as_user(owner).get("/").text
    browser.post(address, {"assignee": ""})
    assert len(found()) == 2


def test_next_goes_round_what_needs_me_and_then_to_the_inbox(propose, as_user, teammate):
    first, second = propose(), propose(new_file_patch("b"))
    browser = as_user(teammate)

    def after(proposal):
        return browser.get("/inbox/next/", {"after": proposal.pk}).url

    assert (after(first), after(second)) == (f"/proposals/{second.pk}/", f"/proposals/{first.pk}/")
    browser.post(f"/proposals/{second.pk}/approve/", {"digest": second.digest})
    assert (after(first), after(second)) == ("/", f"/proposals/{first.pk}/")


def test_a_question_is_answered_once_or_set_aside(repo, as_user, teammate):
    def asking(title):
        ended = {"status": "failure", "error_code": "NEEDS_ANSWER", "errors": ["The agent asks: Use <b>?"]}
        build = Build.objects.create(
            title=title, task=title, repository=repo, author=teammate, status="applied"
        )
        build.run = Run.objects.create(kind="build", repository=repo, subject_id=build.pk, **ended)
        build.save()
        turns.update(build)
        return build

    answered, dropped, browser = asking("Answered"), asking("Dropped"), as_user(teammate)
    address, form = f"/inbox/{answered.pk}/answer/", {"run": answered.run_id, "text": "Yes"}
    run_inline(False)
    assert browser.get("/").text.count("Use &lt;b&gt;?") == 2

    assert titles(browser.post(address, form, follow=True).text) == ["Dropped"]
    page = browser.post(address, {**form, "text": "No, <i>"}, follow=True).text
    assert "has been answered" in page and "No, &lt;i&gt;</textarea>" in page
    assert [comment.body for comment in answered.comments.all()] == ["Yes"]
    assert titles(browser.post(f"/inbox/{dropped.pk}/set-aside/", follow=True).text) == []
