from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0003_proof_and_review"),
    ]

    operations = [
        migrations.AddField(
            model_name="decision",
            name="terms_version",
            field=models.PositiveIntegerField(default=0, help_text="The proposal's, when this was decided."),
        ),
        migrations.AddField(
            model_name="proposal",
            name="terms_change",
            field=models.TextField(blank=True, help_text="How they last changed, as a sentence."),
        ),
        migrations.AddField(
            model_name="proposal",
            name="terms_version",
            field=models.PositiveIntegerField(
                default=0,
                help_text="How often its terms have changed: the commit message, the authors or the target.",
            ),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="digest",
            field=models.CharField(blank=True, help_text="The digest of its contents.", max_length=64),
        ),
    ]
