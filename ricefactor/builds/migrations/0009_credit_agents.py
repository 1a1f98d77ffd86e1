"""Names the agent behind each earlier proposal. Its model was not recorded, so that stays empty."""

from django.db import migrations
from django.db.models import Exists, OuterRef, Subquery


def credit_agents(apps, schema_editor):
    Proposal, Build = apps.get_model("approvals", "Proposal"), apps.get_model("builds", "Build")
    User, Artifact = apps.get_model("accounts", "User"), apps.get_model("artifacts", "Artifact")
    Revision = apps.get_model("artifacts", "Revision")
    for agent in User.objects.filter(role="agent", is_stand_in=False):
        Proposal.objects.filter(author=agent).update(written_by=agent.username)
    name = Build.objects.filter(pk=OuterRef("pk")).values("agent_name")
    Proposal.objects.filter(kind="build").update(written_by=Subquery(name))
    Proposal.objects.filter(kind="build", written_by="").update(written_by="unnamed-agent")
    builds = Build.objects.filter(result=OuterRef("pk")).order_by("created_at")
    Proposal.objects.filter(Exists(builds)).update(written_by=Subquery(builds.values("written_by")[:1]))

    # A commit that has landed, or that someone has approved, keeps the author that they were shown.
    approvals = apps.get_model("approvals", "Decision").objects.filter(verdict="approve", voided_at=None)
    approved = Exists(approvals.filter(proposal=OuterRef("pk")))
    built = Artifact.objects.filter(Exists(builds))
    for artifact in (built.filter(approved) | built.filter(status="applied")).select_related("author"):
        author = f"{artifact.author.username} <{artifact.author_email or 'unknown@rice-factor.invalid'}>"
        revisions = Revision.objects.filter(artifact=artifact).exclude(head="")
        unnamed = [pk for pk, authors in revisions.values_list("pk", "commit_authors") if not authors]
        Revision.objects.filter(pk__in=unnamed).update(commit_authors=[author])


class Migration(migrations.Migration):
    dependencies = [
        ("builds", "0008_only_challenges"),
        ("approvals", "0011_who_wrote_it"),
        ("artifacts", "0008_following"),
        ("accounts", "0003_stand_ins"),
    ]

    operations = [migrations.RunPython(credit_agents, migrations.RunPython.noop)]
