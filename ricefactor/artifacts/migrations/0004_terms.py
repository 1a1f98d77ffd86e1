import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def copy_addresses(apps, schema_editor):
    users = apps.get_model(settings.AUTH_USER_MODEL).objects.using(schema_editor.connection.alias)
    artifacts = apps.get_model("artifacts", "Artifact").objects.using(schema_editor.connection.alias)
    for user in users.exclude(email=""):
        artifacts.filter(author=user).update(author_email=user.email)


class Migration(migrations.Migration):
    dependencies = [
        ("artifacts", "0003_proof_and_review"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="artifact",
            name="author_email",
            field=models.CharField(
                blank=True,
                help_text="Its author's address when it was proposed, for the commit.",
                max_length=254,
            ),
        ),
        migrations.CreateModel(
            name="SeenRevision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="seen",
                        to="artifacts.revision",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("revision", "user"), name="seen_once")],
            },
        ),
        migrations.RunPython(copy_addresses, migrations.RunPython.noop),
    ]
