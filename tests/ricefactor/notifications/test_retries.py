"""Nothing in the outbox is lost, and a receiver that is down is not hammered."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from django.utils import timezone

from ricefactor.lib.sealing import seal
from ricefactor.notifications import outbox, receivers
from ricefactor.notifications.doctor import findings
from ricefactor.notifications.models import Delivery, Webhook
from ricefactor.runs.jobs import periodic_functions
from tests.support.installation import new_installation
from tests.support.repos import PATCH, make_repository


@pytest.fixture
def unsent(webhook, propose, monkeypatch):
    """A delivery whose process died between its commit and its first attempt."""
    monkeypatch.setattr(receivers, "send_due", lambda: None)
    propose()
    return Delivery.objects.get()


@pytest.mark.parametrize("answer", [(500, {}), (307, {"location": "/moved"}), None])
def test_a_failure_is_tried_again_with_the_same_id_and_body(unsent, receiver, retry, answer):
    receiver.answer = answer
    retry()
    assert Delivery.objects.get().status == "pending"
    assert [finding.name for finding in findings()] == ["Webhook chat"]
    receiver.answer = (204, {})
    retry()
    first, second = receiver.received
    assert (first.headers["webhook-id"], first.body, first.path) == (str(unsent.pk), second.body, second.path)
    assert Delivery.objects.get().status == "delivered" and not list(findings())


def test_pauses_grow_until_it_is_given_up(unsent, receiver, retry):
    receiver.answer = (404, {})
    for pause in outbox.PAUSES:
        before = timezone.now()
        retry()
        assert before <= Delivery.objects.get().next_attempt_at - timedelta(seconds=pause) <= timezone.now()
    retry()
    retry()
    given_up = Delivery.objects.get()
    assert (given_up.status, given_up.outcome, len(receiver.received)) == ("failed", "HTTP 404 no_service", 8)


def test_a_receiver_can_ask_for_a_longer_pause(unsent, receiver, retry, settle):
    receiver.answer = (429, {"retry-after": "900"})
    retry()
    outbox.send_due()
    settle()
    assert len(receiver.received) == 1
    assert Delivery.objects.get().next_attempt_at > timezone.now() + timedelta(seconds=600)


def test_of_two_senders_one_posts(unsent, receiver):
    rival = Delivery.objects.get()
    receiver.answer = (500, {})
    assert outbox.send(unsent) is not None
    assert outbox.send(rival) is None
    assert len(receiver.received) == 1


def test_a_sender_that_dies_leaves_it_for_another(unsent, receiver, retry, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(outbox, "attempt", lambda delivery: 1 / 0)
        outbox.send(unsent)
    assert Delivery.objects.get().next_attempt_at < timezone.now() + timedelta(seconds=30)
    retry()
    assert receiver.events == ["proposal.waiting"]


def test_switching_a_webhook_off_drops_what_waits_for_it(unsent, receiver, retry):
    Webhook.objects.update(is_active=False)
    retry()
    assert not receiver.received and Delivery.objects.get().status == "dropped"


def test_history_is_kept_for_a_month(unsent):
    for days, left in [(29, 1), (31, 0)]:
        Delivery.objects.update(created_at=timezone.now() - timedelta(days=days))
        outbox.forget_old()
        assert Delivery.objects.count() == left


def test_every_worker_sends_what_is_due():
    assert outbox.send_due in dict(periodic_functions())


def test_a_command_posts_before_it_exits_with_no_server(receiver, tmp_path, settings):
    insert = (
        "INSERT INTO notifications_webhook"
        " (name, sealed_url, sealed_secret, is_active, on_waiting, on_decided, on_failed)"
        " VALUES ('chat', ?, ?, 1, 1, 1, 1)"
    )
    with (
        new_installation(tmp_path / "home", scaled=False) as installation,
        closing(sqlite3.connect(installation.home / "db.sqlite3", isolation_level=None)) as database,
    ):
        settings.SECRET_KEY = (installation.home / "secret_key").read_text().strip()
        database.execute(insert, [seal(receiver.url), seal("whsec_a2V5")])
        submitted = installation.run("submit", "-", input=PATCH, cwd=make_repository(tmp_path / "greeter"))
        assert (submitted.returncode, submitted.stderr, receiver.events) == (0, "", ["proposal.waiting"])
        assert database.execute("SELECT status FROM notifications_delivery").fetchall() == [("delivered",)]
