"""A notification holds no secret, and a webhook's own secrets are not stored in clear."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ricefactor.approvals.actions import reject
from ricefactor.approvals.models import Proposal
from ricefactor.lib.errors import Refusal
from ricefactor.lib.sealing import unseal
from ricefactor.notifications.actions import replace_secret, send_test
from ricefactor.notifications.models import Delivery, Webhook
from tests.ricefactor.notifications import servers
from tests.stored import record
from tests.support.installation import Installation
from tests.support.secrets import TOKEN


def test_webhooks_and_email_mask_a_title_and_a_reason(
    pending, agent, teammate, webhook, receiver, mail, settle
):
    agent.email = "agent@example.invalid"
    agent.save()
    Proposal.objects.update(title=f"Use {TOKEN}")  # As an earlier release stored it.
    pending.refresh_from_db()
    reject(teammate, pending, reason=f"Revoke {TOKEN}.")
    settle()
    [post], [message] = receiver.received, mail.received
    assert (post.json["title"], post.json["detail"]) == (
        "Use [masked: github-pat]",
        "Revoke [masked: github-pat].",
    )
    assert "Use [masked: github-pat]" in message["Subject"]
    assert TOKEN not in post.body.decode() + message.get_content() + str(Delivery.objects.values())


def test_an_answer_that_repeats_the_address_is_stored_without_it(owner, webhook, monkeypatch):
    monkeypatch.setattr(servers._HookHandler, "do_POST", lambda self: self.send_error(404, explain=self.path))
    monkeypatch.setattr(servers._HookHandler, "error_message_format", "Cannot POST %(explain)s")
    with pytest.raises(Refusal, match=r"HTTP 404 Cannot POST /…$"):
        send_test(owner, webhook)


def test_the_address_and_the_signing_secret_are_stored_encrypted(webhook, receiver):
    stored = str(Webhook.objects.values())
    assert "secret-part" not in stored and webhook.secret not in stored
    assert Webhook.objects.get().url == receiver.url


def test_a_webhook_saved_under_another_key_says_so_and_can_be_repaired(
    owner, webhook, receiver, client, settings
):
    settings.SECRET_KEY = "another key"
    with pytest.raises(Refusal, match="saved under another secret key"):
        send_test(owner, webhook)
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    page = f"/admin/notifications/webhook/{webhook.pk}/change/"
    assert "Replace the signing secret" in client.get(page).text
    client.post(page, {"name": "chat", "url": receiver.url})
    replace_secret(owner, Webhook.objects.get())
    send_test(owner, Webhook.objects.get())
    assert receiver.events == ["test"]


def test_an_earlier_releases_webhook_is_encrypted_with_the_key_of_its_backup(tmp_path, settings):
    def read(home, columns):
        with closing(sqlite3.connect(home / "db.sqlite3")) as database:
            return database.execute(f"SELECT {columns} FROM notifications_webhook").fetchone()

    old, new, backup = tmp_path / "old", tmp_path / "new", tmp_path / "backup.zip"
    old.mkdir()
    with closing(sqlite3.connect(old / "db.sqlite3")) as database:
        database.executescript((Path(record.__file__).parent / "releases/0.1.0/database.sql").read_text())
    Installation(old, RICEFACTOR_SECRET_KEY=record.SECRET_KEY).run("backup", backup)
    plain = read(old, "url, secret")

    Installation(new).json("restore", backup)
    settings.SECRET_KEY = record.SECRET_KEY
    assert tuple(map(unseal, read(new, "sealed_url, sealed_secret"))) == plain
    assert not any(plain[1].encode() in file.read_bytes() for file in new.glob("db.sqlite3*"))
