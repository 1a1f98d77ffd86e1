"""Version 1 put the examination of some large changes off. Queue those that it had yet to."""

from django.db import migrations


def queue_examinations(apps, schema_editor):
    for examination in apps.get_model("checks", "Examination").objects.all():
        revision = examination.revision
        if "not_examined_yet" in revision.flags:
            apps.get_model("runs", "Run").objects.create(
                kind="examine",
                queue="checks",
                title=f"Examine: {revision.artifact.title}"[:300],
                repository_id=revision.artifact.repository_id,
                subject_id=revision.artifact_id,
                params={"revision": revision.pk},
            )


class Migration(migrations.Migration):
    dependencies = [("checks", "0001_initial")]
    operations = [migrations.RunPython(queue_examinations)]
