"""Keeps stored agents calling the same addresses in the same way, now that both can be chosen."""

import re
from urllib.parse import urlsplit

import django.core.validators
from django.db import migrations, models


def keep_behaviour(apps, schema_editor):
    agents = apps.get_model("builds", "Agent").objects
    # Claude's key was sent as a bearer token only if it was a subscription's.
    agents.filter(preset="claude", key_header="authorization").update(is_subscription_token=True)
    # The gateway added /v1 to every address. For OpenAI's APIs it now has to be part of the address.
    for agent in agents.filter(preset__in=["", "codex", "opencode"], own_sign_in=False):
        path = urlsplit(agent.model_url).path.rstrip("/")
        if path and not re.search(r"/v\d\w*(/openai)?$", path):
            agents.filter(pk=agent.pk).update(model_url=f"{agent.model_url.rstrip('/')}/v1")


class Migration(migrations.Migration):
    dependencies = [("builds", "0004_provider_tools")]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="is_subscription_token",
            field=models.BooleanField(default=False, help_text="The key is a subscription's token."),
        ),
        migrations.AlterField(
            model_name="agent",
            name="model_url",
            field=models.CharField(
                blank=True,
                max_length=2000,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\Ahttps?://[^\\s@#]+\\Z", "Enter an address that starts with https://."
                    )
                ],
            ),
        ),
        migrations.RunPython(keep_behaviour, migrations.RunPython.noop),
    ]
