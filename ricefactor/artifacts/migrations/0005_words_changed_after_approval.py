"""Earlier releases kept a change's approvals when its title or description was edited. This ends them."""

from django.db import migrations
from django.utils import timezone

CHANGE_TYPES = ("Diff", "ScaffoldPlan", "RefactorPlan")


def end_approvals(apps, schema_editor):
    database = schema_editor.connection.alias
    edits = apps.get_model("audit", "AuditEntry").objects.using(database).filter(action="artifact.described")
    artifacts = apps.get_model("artifacts", "Artifact").objects.using(database)
    for artifact in artifacts.filter(
        type__in=CHANGE_TYPES, status__in=["pending", "changes_requested", "approved"]
    ):
        edit = edits.filter(subject_id=str(artifact.pk)).order_by("timestamp").last()
        approvals = artifact.decisions.filter(verdict="approve", voided_at=None)
        if edit and approvals.filter(created_at__lt=edit.timestamp).exists():
            approvals.update(voided_at=timezone.now())
            artifact.status = "pending" if artifact.status == "approved" else artifact.status
            artifact.terms_version += 1
            artifact.terms_change = f"{edit.actor} changed the title or the description."
            artifact.save(update_fields=["status", "terms_version", "terms_change"])


class Migration(migrations.Migration):
    dependencies = [("approvals", "0004_terms"), ("artifacts", "0004_terms"), ("audit", "0001_initial")]

    operations = [migrations.RunPython(end_approvals, migrations.RunPython.noop)]
