from django.db import migrations, models

import ricefactor.notifications.models
from ricefactor.lib.sealing import seal


def overwrite_deleted_data(apps, schema_editor):
    """Without this, SQLite may leave the plain values in the file's free space."""
    if schema_editor.connection.vendor == "sqlite":
        schema_editor.execute("PRAGMA secure_delete = ON")


def seal_webhooks(apps, schema_editor):
    for webhook in apps.get_model("notifications", "Webhook").objects.all():
        webhook.sealed_url, webhook.sealed_secret = seal(webhook.sealed_url), seal(webhook.sealed_secret)
        webhook.save(update_fields=["sealed_url", "sealed_secret"])


class Migration(migrations.Migration):
    dependencies = [("notifications", "0001_initial")]

    operations = [
        migrations.RunPython(overwrite_deleted_data),
        migrations.RenameField("webhook", "url", "sealed_url"),
        migrations.RenameField("webhook", "secret", "sealed_secret"),
        migrations.AlterField("webhook", "sealed_url", models.TextField(editable=False)),
        migrations.AlterField(
            "webhook",
            "sealed_secret",
            models.TextField(default=ricefactor.notifications.models.new_sealed_secret, editable=False),
        ),
        migrations.RunPython(seal_webhooks),
    ]
