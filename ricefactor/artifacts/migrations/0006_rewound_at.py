from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("artifacts", "0005_words_changed_after_approval"),
    ]

    operations = [
        migrations.AddField(
            model_name="artifact",
            name="rewound_at",
            field=models.DateTimeField(
                blank=True,
                editable=False,
                help_text="When that commit was found gone from its branch.",
                null=True,
            ),
        ),
    ]
