"""`wait_for_decision` returns for what the agent can act on, once."""

import json
from dataclasses import replace

import pytest

from ricefactor.approvals.actions import approve, reject, request_changes
from ricefactor.approvals.comments import comment
from ricefactor.approvals.rulebook import rules
from ricefactor.approvals.standing import CheckSummary
from ricefactor.checks.reports import ComparedStep, Report, Side
from ricefactor.messaging import wakeups
from tests.support.repos import PATCH


@pytest.fixture
def has_news(call, proposed, monkeypatch):
    """Whether a wait with this cursor would end before its timeout."""

    def has_news(cursor=""):
        answers = []
        with monkeypatch.context() as patch:
            patch.setattr(wakeups, "wait_until", lambda topic, done, timeout: answers.append(done()))
            call("wait_for_decision", id=str(proposed.pk), cursor=cursor)
        return answers[0]

    return has_news


@pytest.fixture
def read(call, proposed):
    return lambda: call("wait_for_decision", id=str(proposed.pk), wait=0)


def test_a_waiting_call_hears_the_decision(call, proposed, teammate):
    waiting = call.begin("wait_for_decision", id=str(proposed.pk), wait=3600)
    assert call("list_work")["proposals"][0]["status"] == "pending"
    assert not waiting.done()
    approve(teammate, proposed, proposed.digest)
    reply = json.loads(waiting.result().content[0].text)
    assert (reply["status"], reply["next"]) == ("approved", "Call apply with this id.")


def test_a_wait_tells_the_inbox_that_an_agent_is_waiting(proposed, read, has_news):
    read()
    assert not proposed.waits.get(ended_at=None).agent_waits
    has_news()
    assert proposed.waits.get(ended_at=None).agent_waits


def test_a_line_comment_quotes_its_line_and_is_news_once(proposed, teammate, has_news, read):
    assert not has_news()
    comment(teammate, proposed, "Too formal.", path="app.py", line=2)
    comment(teammate, proposed, "This was fine.", path="app.py", line=2, side="old")
    assert has_news()
    reply = read()
    assert [(item["author"], item["line"], item["code"], item["body"]) for item in reply["comments"]] == [
        ("teammate", 2, "    return 'Welcome, ' + name", "Too formal."),
        ("teammate", 2, "    return 'Hello, ' + name", "This was fine."),
    ]
    assert not has_news(reply["cursor"])
    comment(teammate, proposed, "One more thing.")
    assert has_news(reply["cursor"])


def test_the_agent_can_answer_and_wait_on(call, proposed, teammate, has_news):
    request_changes(teammate, proposed, proposed.digest, "Why this word?")
    answered = call("comment", id=str(proposed.pk), body="The style guide asks for it.")
    assert answered["decisions"] == [
        {"by": "teammate", "verdict": "request_changes", "reason": "Why this word?"}
    ]
    assert not has_news(answered["cursor"])
    approve(teammate, proposed, proposed.digest)
    assert has_news(answered["cursor"])


def test_a_revision_settles_earlier_comments(call, proposed, teammate, has_news):
    comment(teammate, proposed, "Too formal.", path="app.py", line=2)
    revised = call("revise", id=str(proposed.pk), patch=PATCH.replace("Welcome", "Hi"))
    assert revised["comments"][0]["on_earlier_revision"]
    assert not has_news()


def test_a_rejection_carries_its_reason_and_ends_all_waiting(call, proposed, teammate, has_news, read):
    reject(teammate, proposed, "We keep the old greeting.")
    assert read()["decisions"][0]["reason"] == "We keep the old greeting."
    assert has_news(read()["cursor"])
    assert "old greeting" in call("read_text", id=str(proposed.pk), part="comments")["text"]


def test_a_failed_check_shows_its_end_and_can_be_read_whole(call, proposed, has_news, read, monkeypatch):
    output = "".join(f"line {number}\x01\x02\x03\x04\n" for number in range(4000))
    checks = [CheckSummary("lint", "passed", "all good"), CheckSummary("tests", "running", "")]

    book = replace(rules(), checks=lambda proposal: checks)
    monkeypatch.setattr("ricefactor.approvals.gate.rules", lambda: book)
    assert not has_news()
    checks[1] = CheckSummary("tests", "failed", output, outcome="failed")
    assert has_news()
    lint, tests = read()["checks"]
    pages = [{"text": "", "next_offset": 0}]
    while "next_offset" in pages[-1]:
        pages.append(call("read_text", id=str(proposed.pk), part="checks", offset=pages[-1]["next_offset"]))
    assert "output" not in lint
    assert tests["output"].endswith(output[-1000:]) and len(tests["output"]) < 4000
    assert "".join(page["text"] for page in pages).endswith(f"== tests: failed\n{output}")


def test_a_page_that_the_change_breaks_is_news(proposed, has_news, read):
    step = ComparedStep(title="Open /", before=Side(), after=Side(error="No button"), changed_ratio=0.25)
    report = Report(steps=[step], new_console_errors=["TypeError"]).model_dump()
    proposed.comparisons.create(name="shop", digest=proposed.digest, status="passed", report=report)
    assert has_news()
    (shown,) = read()["before_after"]
    assert shown["changed_steps"] == [{"step": "Open /", "changed": "25.0%", "error": "No button"}]
    assert shown["new_console_errors"] == ["TypeError"]
