import pytest
from django.utils import timezone

from ricefactor.notifications import outbox
from ricefactor.notifications.models import Delivery, Webhook
from tests.ricefactor.notifications.servers import HookServer, MailServer


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def settle(database):
    """Wait for the senders to finish what they have been given."""

    def settle():
        for webhook_id in [None, *Webhook.objects.values_list("pk", flat=True)]:
            outbox._sender_thread(webhook_id).submit(lambda: None).result()

    yield settle
    settle()


@pytest.fixture
def retry(settle):
    """Do what a worker does once every pause has passed."""

    def retry():
        settle()
        Delivery.objects.filter(status="pending").update(next_attempt_at=timezone.now())
        outbox.send_due()
        settle()

    return retry


@pytest.fixture
def receiver():
    with HookServer() as server:
        yield server


@pytest.fixture
def webhook(receiver, settle):
    yield Webhook.objects.create(name="chat", url=receiver.url)
    settle()


@pytest.fixture
def mail(monkeypatch, settle):
    with MailServer() as server:
        monkeypatch.setenv("RICEFACTOR_EMAIL_URL", f"smtp://{server.address}")
        monkeypatch.setenv("RICEFACTOR_EMAIL_FROM", "Rice Factor <gate@example.invalid>")
        yield server
        settle()
