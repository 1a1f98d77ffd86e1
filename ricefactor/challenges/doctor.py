"""What `rice-factor doctor` says about challengers."""

from collections.abc import Iterator

from django.db import DatabaseError

from ricefactor.approvals.models import Policy
from ricefactor.builds.models import Agent
from ricefactor.lib.findings import Finding


def findings() -> Iterator[Finding]:
    """Name each repository whose challenger has been removed."""
    try:
        names = ["", *Agent.objects.values_list("name", flat=True)]
        orphaned = list(Policy.objects.exclude(challenger__in=names).select_related("repository"))
    except DatabaseError:  # Another finding says what is wrong with it.
        return
    for policy in orphaned:
        problem = f"No change is challenged, since the agent {policy.challenger} has been removed."
        advice = "Add it again with `rice-factor agent add`, or change challenger in the policy."
        yield Finding(f"Challenger of {policy.repository}", False, problem, advice)
