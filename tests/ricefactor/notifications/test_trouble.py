"""Slow and failing receivers are waited for, and named."""

import time

from ricefactor.notifications import doctor
from ricefactor.notifications.models import Delivery, Webhook
from tests.ricefactor.notifications import servers


def test_a_mail_server_that_takes_its_time_gets_one_copy(mail, teammate, propose, retry, monkeypatch):
    teammate.email = "teammate@example.invalid"
    teammate.save()
    say = servers._MailHandler.say
    monkeypatch.setattr(
        servers._MailHandler, "say", lambda self, text: (time.sleep(6 * ("taken" in text)), say(self, text))
    )
    propose()
    retry()
    assert len(mail.received) == 1


def test_refused_mail_is_named_in_words(mail, teammate, propose, settle):
    teammate.email = "unknown@example.invalid"
    teammate.save()
    propose()
    settle()
    [finding] = doctor.findings()
    assert not finding.ok and "550 no such mailbox" in finding.detail and "b'" not in finding.detail


def test_a_failing_webhook_says_why(webhook, receiver, propose, settle):
    receiver.answer = (500, {})
    propose()
    settle()
    [finding] = doctor.findings()
    assert not finding.ok and "HTTP 500" in finding.detail


def test_a_webhook_that_is_gone_is_switched_off(webhook, receiver, propose, retry):
    receiver.answer = (410, {})
    propose()
    retry()
    assert (len(receiver.received), Webhook.objects.get().is_active) == (1, False)
    assert "410" in Delivery.objects.get().outcome
