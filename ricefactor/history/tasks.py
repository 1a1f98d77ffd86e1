"""Periodic work on the audit trail."""

from django.db.models import F

from ricefactor.audit.models import Chain
from ricefactor.history.mirror import catch_up_quietly
from ricefactor.repos.models import Repository
from ricefactor.runs.jobs import periodic


@periodic(seconds=5)
def mirror_lagging_chains() -> None:
    """Mirror the entries of processes that crashed, or that cannot reach the repository's folder."""
    lagging = Chain.objects.filter(mirrored_seq__lt=F("seq")).values("pk")
    for repository in Repository.objects.filter(pk__in=lagging):
        catch_up_quietly(repository)
