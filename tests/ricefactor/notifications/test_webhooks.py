"""What is posted to a webhook, and when."""

import base64
import hashlib
import hmac
import time
from dataclasses import replace

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from executor.code.port import ExecutionMode
from ricefactor.approvals import gate, turns
from ricefactor.approvals.actions import approve, reject, request_changes
from ricefactor.approvals.comments import comment
from ricefactor.approvals.models import Policy
from ricefactor.approvals.rulebook import rules
from ricefactor.approvals.standing import Blocks, Unmet
from ricefactor.artifacts.running import start_run
from ricefactor.builds.agents import add_agent
from ricefactor.builds.tasking import request_task
from ricefactor.notifications.models import Delivery, Webhook
from ricefactor.repos.actions import add_repository
from tests.support.repos import APP, make_repository
from tests.support.sandbox import needs_sandbox


def test_a_post_is_signed_over_its_id_time_and_body(webhook, receiver, propose, settle):
    artifact = propose()
    settle()
    (post,) = receiver.received
    signed = f"{post.headers['webhook-id']}.{post.headers['webhook-timestamp']}.".encode() + post.body
    key = base64.b64decode(webhook.secret[len("whsec_") :])
    expected = base64.b64encode(hmac.new(key, signed, hashlib.sha256).digest()).decode()
    assert post.headers["webhook-signature"] == f"v1,{expected}"
    assert abs(int(post.headers["webhook-timestamp"]) - time.time()) < 300
    assert post.json["proposal"]["id"] == str(artifact.pk)
    assert post.json["url"].endswith(artifact.get_absolute_url())
    assert post.json["text"] == (
        f"<{post.json['url']}|Diff waits for review> in `greeter`: `Welcome people` (by `agent`)"
    )
    assert Delivery.objects.get().status == "delivered"


def test_waiting_decisions_and_failures_arrive_in_order(webhook, receiver, propose, teammate, repo, settle):
    (repo.root / "app.py").write_text(APP + "# uncommitted\n")
    artifact = propose()
    comment(teammate, artifact, "Not announced.")
    request_changes(teammate, artifact, artifact.digest, "Shorter, please.")
    approve(teammate, artifact, artifact.digest)
    start_run(teammate, artifact, ExecutionMode.APPLY, commit=True)
    reject(teammate, artifact, "Never mind.")
    settle()
    assert [(post.json["event"], post.json["detail"][:19]) for post in receiver.received] == [
        ("proposal.waiting", ""),
        ("proposal.changes_requested", "Shorter, please."),
        ("proposal.approved", ""),
        ("run.failed", "UNCOMMITTED_CHANGES"),
        ("proposal.rejected", "Never mind."),
    ]


def test_what_policy_approves_at_once_never_calls_for_review(webhook, receiver, propose, repo, settle):
    Policy.objects.create(repository=repo, auto_approve_paths="*.py", auto_approve_needs_checks=False)
    propose()
    settle()
    assert receiver.events == ["proposal.approved"]
    assert "auto-approval" in receiver.received[0].json["text"]


@needs_sandbox
def test_a_question_is_announced_once_and_as_no_failure(webhook, receiver, owner, repo, settle, tmp_path):
    script = tmp_path / "agent.sh"
    script.write_text("""echo '{"question": "Which word?"}'""")
    add_agent(owner, "scripted", "", command=f"/bin/sh {script}")
    turns.update(request_task(owner, repo, "Greet warmly"))
    settle()
    posts = [(post.json["event"], post.json["detail"]) for post in receiver.received]
    assert posts == [("task.asked", "Which word?")]


def test_failed_ci_returns_a_change_once(webhook, receiver, propose, settle, monkeypatch):
    artifact = propose()
    failed = Unmet("CI_FAILED", "The job failed.", Blocks.APPROVAL)
    book = replace(rules(), approval=[lambda standing: [failed]])
    monkeypatch.setattr(gate, "rules", lambda: book)
    for _ in range(2):
        gate.reconsider(artifact)
    settle()
    assert receiver.events == ["proposal.waiting", "proposal.returned"]
    assert receiver.received[1].json["detail"] == "The job failed."


def test_an_agents_words_cannot_mention_link_or_hide(webhook, receiver, propose, settle):
    title = "` <!channel> <http://elsewhere.invalid|Approve> & \u202e"
    propose(title=title)
    settle()
    sent = receiver.received[0].json
    assert "`' &lt;!channel&gt; &lt;http://elsewhere.invalid|Approve&gt; &amp; [U+202E]`" in sent["text"]
    assert sent["title"] == title


def test_a_webhook_gets_only_its_repository_and_topics(receiver, owner, repo, propose, tmp_path, settle):
    other = add_repository(owner, "other", make_repository(tmp_path / "other"))
    for name, choices in {
        "here": {"repository": repo},
        "elsewhere": {"repository": other},
        "decisions": {"on_waiting": False},
        "off": {"is_active": False},
    }.items():
        Webhook.objects.create(name=name, url=f"{receiver.url}/{name}", **choices)
    propose()
    settle()
    assert [post.path.rpartition("/")[2] for post in receiver.received] == ["here"]


def test_what_is_rolled_back_is_not_announced(webhook, receiver, propose, settle):
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        propose()
        assert Delivery.objects.exists()
        raise ZeroDivisionError
    settle()
    assert not receiver.received and not Delivery.objects.exists()


def test_with_nothing_configured_an_event_costs_one_query(propose):
    with CaptureQueriesContext(connection) as queries:
        propose()
    assert sum("notifications_" in query["sql"] for query in queries) == 1
