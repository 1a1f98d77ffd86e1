"""Decide how far to trust the people who joined before we kept what the provider says about them.

One of the rules of their joining day matched them, and we do not know which. If all those rules are still
there, they carry on as if they had just signed in. Otherwise they must first sign in through the provider,
and their approvals of open proposals end.
"""

from datetime import UTC, datetime

from django.db import migrations
from django.utils import timezone

LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def rules(*texts):
    return {line.strip() for text in texts for line in text.lower().splitlines() if line.strip()}


def is_still_admitted(identity, provider, saves):
    save = saves.filter(timestamp__lte=identity.user.date_joined).last()
    if not (save and provider and provider.is_active and provider.issuer == identity.issuer):
        return False
    then = save.details["settings"]
    admins, everyone = rules(provider.admins), rules(provider.admins, provider.reviewers)
    if identity.user.role == "admin" and not rules(then["admins"]) <= admins:
        return False
    return "*" in everyone or rules(then["admins"], then["reviewers"]) <= everyone


def end_approvals(apps, database, user):
    decisions = apps.get_model("approvals", "Decision").objects.using(database)
    approvals = decisions.filter(
        user=user,
        verdict="approve",
        voided_at=None,
        proposal__status__in=["pending", "changes_requested", "approved"],
    )
    proposals = apps.get_model("approvals", "Proposal").objects.using(database)
    proposals.filter(pk__in=approvals.values("proposal"), status="approved").update(status="pending")
    approvals.update(voided_at=timezone.now())


def confirm_earlier_identities(apps, schema_editor):
    database = schema_editor.connection.alias
    provider = apps.get_model("people", "Provider").objects.using(database).first()
    entries = apps.get_model("audit", "AuditEntry").objects.using(database)
    saves = entries.filter(action="sign_on.saved").order_by("timestamp", "pk")
    for identity in apps.get_model("people", "Identity").objects.using(database).filter(joined=True):
        admitted = is_still_admitted(identity, provider, saves)
        identity.user.confirmed_at = timezone.now() if admitted else LONG_AGO
        identity.user.save(update_fields=["confirmed_at"])
        if not admitted:
            end_approvals(apps, database, identity.user)


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_sign_on_expiry"),
        ("approvals", "0004_terms"),
        ("audit", "0001_initial"),
        ("people", "0002_follow_rules"),
    ]

    operations = [migrations.RunPython(confirm_earlier_identities, migrations.RunPython.noop)]
