"""Setting notifications up: the admin, and the Notifications page."""

import pytest

from ricefactor.audit.models import AuditEntry
from ricefactor.notifications.models import Delivery, EmailPreference, Webhook

WEBHOOKS = "/admin/notifications/webhook/"
DELIVERIES = "/admin/notifications/delivery/"


@pytest.fixture
def as_user(client):
    def as_user(user):
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return as_user


def act(client, path, action, row):
    return client.post(path, {"action": action, "_selected_action": [row.pk]}, follow=True).text


def test_an_admin_adds_tests_and_removes_a_webhook(as_user, owner, receiver):
    client = as_user(owner)
    for wrong in ("file:///etc/hosts", "http://", "http://a b/", "http://[", "http://host:port/"):
        assert "starts with https://" in client.post(f"{WEBHOOKS}add/", {"name": "chat", "url": wrong}).text
    client.post(f"{WEBHOOKS}add/", {"name": "chat", "url": receiver.url, "is_active": "on"})
    webhook = Webhook.objects.get()
    assert webhook.secret in client.get(f"{WEBHOOKS}{webhook.pk}/change/").text

    assert "The test was accepted by chat." in act(client, WEBHOOKS, "send_test", webhook)
    receiver.answer = (404, {})
    assert "failed: HTTP 404 no_service" in act(client, WEBHOOKS, "send_test", webhook)
    assert receiver.events == ["test", "test"]
    assert "HTTP 200" in client.get(DELIVERIES, {"webhook__id__exact": webhook.pk}).text

    act(client, WEBHOOKS, "replace_secret", webhook)
    assert Webhook.objects.get().secret != webhook.secret
    client.post(f"{WEBHOOKS}{webhook.pk}/delete/", {"post": "yes"})
    assert not Webhook.objects.exists()
    entries = AuditEntry.objects.filter(action__startswith="webhook.").order_by("seq")
    assert [entry.action for entry in entries] == ["webhook.saved", "webhook.rekeyed", "webhook.removed"]
    assert "secret-part" not in str([entry.to_dict() for entry in entries])


def test_an_admin_sends_a_delivery_again(as_user, owner, webhook, receiver, propose, settle):
    propose()
    settle()
    act(as_user(owner), DELIVERIES, "send_again", Delivery.objects.get())
    settle()
    assert receiver.events == ["proposal.waiting"] * 2
    assert AuditEntry.objects.get(action="notification.resent").actor == owner.username


def test_only_admins_see_webhooks(as_user, owner, teammate, webhook):
    assert f"{WEBHOOKS}{webhook.pk}/" in as_user(owner).get("/notifications/").text
    assert WEBHOOKS not in as_user(teammate).get("/notifications/").text
    assert as_user(teammate).get(WEBHOOKS).status_code == 302


def test_a_person_chooses_and_tests_their_email(as_user, teammate, mail):
    client = as_user(teammate)
    assert "valid email address" in client.post("/notifications/", {"email": "nope"}).text
    assert "address first" in client.post("/notifications/", {"test": ""}, follow=True).text
    client.post("/notifications/", {"email": "me@example.invalid", "on_failed": "on", "test": ""})
    chosen = EmailPreference.objects.get(user=teammate)
    assert (chosen.on_waiting, chosen.on_decided, chosen.on_failed) == (False, False, True)
    assert [message["To"] for message in mail.received] == ["me@example.invalid"]


def test_refused_mail_shows_to_its_recipient_and_to_admins(as_user, owner, teammate, outsider, mail, retry):
    def page(user):
        return as_user(user).get("/notifications/").text

    cause = "refused the recipient unknown@example.invalid: 550 no such mailbox"
    as_user(teammate).post("/notifications/", {"email": "unknown@example.invalid", "test": ""})
    assert "To you" in page(teammate) and "1 message given up" in page(teammate)
    assert cause in page(teammate) and cause in page(owner) and cause not in page(outsider)
    assert "1 delivery" in as_user(owner).get(DELIVERIES, {"recipient__id__exact": teammate.pk}).text

    act(as_user(owner), DELIVERIES, "send_again", Delivery.objects.get())
    retry()
    assert "1 message will be tried again" in page(teammate)
    as_user(teammate).post("/notifications/", {"email": "me@example.invalid", "test": ""})
    assert "A later one was accepted" in page(teammate)
    retry()
    assert "not delivered" not in page(teammate) + page(owner)
