"""The inbox, runs and audit pages: filters, paging and empty states."""

import html
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from executor.code.port import ExecutionMode
from ricefactor.approvals.actions import reject
from ricefactor.approvals.models import Proposal
from ricefactor.approvals.turns import Wait
from ricefactor.artifacts.actions import Submission, revise
from ricefactor.artifacts.running import start_run
from ricefactor.audit.models import AuditEntry
from ricefactor.builds.models import Build
from ricefactor.checks.configuration import save_check
from ricefactor.dashboard.templatetags.ui import duration
from ricefactor.runs.models import Run
from tests.support.repos import new_file_patch
from tests.support.sandbox import needs_sandbox


def titles(page):
    return re.findall(r'class="list-title"[^>]*>([^<]*)', page)


def link(page, relation):
    found = re.search(f'rel="{relation}" href="([^"]*)', page)
    return found and "/" + html.unescape(found[1])


def fill_inbox(repo, author, amount):
    """Proposals whose times repeat, as they do after an import."""
    now = timezone.now()
    made = Proposal.objects.bulk_create(
        Proposal(title=f"Row {n}", repository=repo, author=author, created_at=now - timedelta(seconds=n // 7))
        for n in range(amount)
    )
    Wait.objects.bulk_create(
        Wait(proposal=each, repository=repo, party="reviewer", started_at=each.created_at) for each in made
    )


def test_the_inbox_filters_by_tab_word_author_and_id(as_user, teammate, propose):
    kept, dropped = propose(title="Keep the 100% rule"), propose(title="Drop it")
    reject(teammate, dropped, "No")
    client = as_user(teammate)

    def found(**query):
        return titles(client.get("/", query).text)

    assert found() == found(tab="nonsense") == [kept.title]
    assert found(tab="rejected") == found(tab="all", q=str(dropped.pk)[:8]) == ["Drop it"]
    assert found(tab="all", q="RULE %") == [kept.title]
    assert found(tab="all", q="agent", repo="greeter") == ["Drop it", kept.title]
    assert found(kind="build") == found(q="\x00") == []


@needs_sandbox
def test_a_row_shows_the_checks_of_the_current_digest_only(as_user, owner, agent, repo, propose):
    save_check(owner, repo, "tests", command="! test -e broken")
    change, client = propose(new_file_patch("broken")), as_user(owner)
    assert titles(client.get("/").text) == []
    assert "Check failed" in client.get("/?tab=attention").text

    revise(agent, change, Submission(patch=new_file_patch("mended").encode()))
    page = client.get("/").text
    assert "Checks pass" in page and "Check failed" not in page


@pytest.mark.parametrize("tab", ["", "all"])
def test_paging_visits_every_row_once_in_both_directions(as_user, teammate, repo, tab):
    fill_inbox(repo, teammate, 130)
    client = as_user(teammate)

    pages = [client.get("/", {"q": "row", "tab": tab}).text]
    while older := link(pages[-1], "next"):
        assert "q=row" in older
        pages.append(client.get(older).text)

    assert sorted(title for page in pages for title in titles(page)) == sorted(f"Row {n}" for n in range(130))
    assert [titles(client.get(link(page, "prev")).text) for page in pages[1:]] == [*map(titles, pages[:-1])]
    for cursor in ("junk", "~", "2020-13-45~x", "\x00~\x00", "-1", "9" * 30, "99"):
        assert titles(client.get("/", {"tab": tab, "before": cursor, "page": cursor}).text) == titles(
            pages[0]
        )


def test_a_full_inbox_caps_its_counts_and_needs_no_more_queries(as_user, teammate, repo, pending):
    client = as_user(teammate)
    with CaptureQueriesContext(connection) as few:
        client.get("/")
    expected = len(few)
    fill_inbox(repo, teammate, 1200)

    with CaptureQueriesContext(connection) as many:
        page = client.get("/").text

    assert "999+" in page
    assert len(many) == expected


def test_empty_pages_say_what_to_do_next(as_user, owner, outsider):
    assert "Add a repository" in as_user(owner).get("/").text
    assert "Ask an admin" in as_user(outsider).get("/").text
    assert "Approve something" in as_user(owner).get("/runs/").text


def test_runs_are_listed_and_their_log_downloads(as_user, teammate, outsider, approved):
    run = start_run(teammate, approved, ExecutionMode.APPLY)
    client = as_user(teammate)

    assert titles(client.get("/runs/?status=success").text) == ["Apply: Welcome people"]
    assert titles(client.get("/runs/?status=failure").text) == []
    assert client.get(f"/runs/{run.pk}/log.txt").getvalue().endswith(b"Applied.\n")
    assert "already ended" in client.post(f"/runs/{run.pk}/cancel/", follow=True).text
    assert as_user(outsider).get(f"/runs/{run.pk}/log.txt").status_code == 404


def test_the_audit_page_filters_and_names_an_edited_entry(as_user, teammate, approved):
    client = as_user(teammate)
    assert titles(client.get("/audit/", {"subject": approved.pk, "q": "teammate"}).text) == [
        "Approved: Welcome people"
    ]
    assert "Intact" in client.get("/audit/verify/").text

    AuditEntry.objects.filter(seq=2).update(summary="Something else")

    assert "entry 2 was edited" in client.get("/audit/verify/").text


def test_the_inbox_says_how_a_started_build_really_stands(as_user, teammate, repo):
    run = Run.objects.create(kind="build", queue="builds", title="Build", repository=repo, status="failure")
    Build.objects.create(title="Parser", repository=repo, author=teammate, status="applied", run=run)

    page = as_user(teammate).get("/?tab=all").text

    assert titles(page) == ["Parser"] and "<span>Failure</span>" in page
    assert titles(as_user(teammate).get("/?tab=applied").text) == []


def test_a_run_that_was_called_off_or_asked_a_question_is_not_shown_as_a_failure(as_user, owner):
    client = as_user(owner)
    ends = {"CANCELLED": "Cancelled", "NEEDS_ANSWER": "Asked a question", "BUILD_FAILED": "Failure"}
    for code, label in ends.items():
        run = Run.objects.create(kind="build", title=code, status="failure", error_code=code, errors=["Hm?"])
        for path in (f"/runs/?q={code}", run.get_absolute_url()):
            page = client.get(path).text
            assert f"{label}</span>" in page and ("tone-bad" in page) == (label == "Failure")

    for code, label in ends.items():
        assert titles(client.get("/runs/", {"status": label.lower().replace(" ", "_")}).text) == [code]


def test_durations_use_their_two_largest_units():
    spans = [0.34, 4.2, 60, 185, 8 * 3600, 90_061, timedelta(days=2)]
    written = ["340 ms", "4.2 s", "1 min", "3 min 5 s", "8 h", "1 day 1 h", "2 days"]
    assert [duration(span) for span in spans] == written
