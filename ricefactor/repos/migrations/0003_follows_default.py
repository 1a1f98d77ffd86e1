from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("repos", "0002_remotes"),
    ]

    operations = [
        migrations.AddField(
            model_name="repository",
            name="follows_default",
            field=models.BooleanField(
                editable=False,
                help_text="Whether `branch` is the remote's default branch. Empty until the remote has been asked.",
                null=True,
            ),
        ),
    ]
