"""Makes a charge of each cost that was stored before there were charges. Its model was not recorded."""

from typing import Any

from django.db import migrations


def add_charges(apps: Any, _: Any) -> None:
    Charge = apps.get_model("spending", "Charge")
    charges = []
    rounds = apps.get_model("builds", "BuildRound").objects.filter(cost_usd__gt=0)
    for cost, at, build, repository, author, type_, agent in rounds.values_list(
        "cost_usd",
        "created_at",
        "build",
        "build__repository",
        "build__author",
        "build__type",
        "build__written_by",
    ):
        charges.append(
            Charge(
                repository_id=repository,
                person_id=author,
                agent=agent,
                proposal_id=build,
                purpose="task" if type_ == "Task" else "build",
                cost_usd=cost,
                created_at=at,
            )
        )
    calls = apps.get_model("challenges", "ChallengerCall").objects.filter(cost_usd__gt=0)
    challenges = apps.get_model("challenges", "Challenge").objects
    for call in calls.defer("prompt", "answer").iterator():
        if proposal := call.build or call.artifact:
            first = None if call.build_id else challenges.filter(call=call).order_by("pk").first()
            charges.append(
                Charge(
                    repository_id=proposal.repository_id,
                    person_id=(first and first.asked_by_id) or proposal.author_id,
                    agent=call.agent,
                    proposal_id=proposal.pk,
                    purpose="challenge",
                    cost_usd=call.cost_usd,
                    created_at=call.created_at,
                )
            )
    Charge.objects.bulk_create(charges, batch_size=500)


class Migration(migrations.Migration):
    dependencies = [
        ("spending", "0001_initial"),
        ("builds", "0009_credit_agents"),
        ("challenges", "0001_initial"),
    ]

    operations = [migrations.RunPython(add_charges, migrations.RunPython.noop)]
