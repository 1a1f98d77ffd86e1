"""Give each apply that an earlier release stored as a run its landing. Waiting ones keep their order."""

from django.db import migrations

ENDED = {"success": "landed", "failure": "failed"}


def add_landings(apps, schema_editor):
    Landing, Run = apps.get_model("landing", "Landing"), apps.get_model("runs", "Run")
    branches = dict(apps.get_model("artifacts", "Artifact").objects.values_list("pk", "branch"))
    runs = Run.objects.filter(kind="apply")
    runs.filter(params__mode="dry_run").update(kind="dry_run")
    Landing.objects.bulk_create(
        (
            Landing(
                artifact_id=run.subject_id,
                run_id=run.pk,
                digest=run.params["digest"],
                branch=run.params.get("branch", branches[run.subject_id]),
                state=ENDED.get(run.status) or run.result.get("state", "waiting"),
                makes_commit=bool(run.params.get("commit")),
                commit_only=run.params.get("written", False),
                commits=run.result.get("commits", {}),
                pull_request=run.result.get("pull_request", ""),
            )
            for run in runs.order_by("created_at").iterator()
            if run.subject_id in branches
        ),
        batch_size=500,
    )


class Migration(migrations.Migration):
    dependencies = [("landing", "0001_initial")]
    operations = [migrations.RunPython(add_landings)]
