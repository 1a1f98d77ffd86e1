from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("repos", "0003_follows_default"),
    ]

    operations = [
        migrations.AddField(
            model_name="repository",
            name="failing_since",
            field=models.DateTimeField(blank=True, editable=False, null=True),
        ),
    ]
