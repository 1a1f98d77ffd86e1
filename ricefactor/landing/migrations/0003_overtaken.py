from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("landing", "0002_landings_from_runs"),
    ]

    operations = [
        migrations.AddField(
            model_name="landing",
            name="overtaken",
            field=models.PositiveIntegerField(
                default=0, help_text="How often its branch moved between the start of a round and its push."
            ),
        ),
    ]
