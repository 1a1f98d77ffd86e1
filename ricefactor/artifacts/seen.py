"""Which revisions of an artifact a person has seen."""

from django.db.models import Exists, OuterRef, Q
from django.dispatch import Signal

from ricefactor.accounts.models import User
from ricefactor.artifacts.models import Artifact, Revision, SeenRevision

#: Sent with `user` and `revision` each time that a person is shown a revision.
revision_shown = Signal()


def mark_seen(user: User, revision: Revision) -> None:
    """Note that the person was shown this revision. One that is not prepared has nothing to show."""
    if revision.digest and not revision.seen.filter(user=user).exists():
        SeenRevision.objects.bulk_create([SeenRevision(revision=revision, user=user)], ignore_conflicts=True)
    revision_shown.send(Revision, user=user, revision=revision)


def revisions_seen(user: User, artifact: Artifact) -> set[int]:
    """The numbers of the revisions that the person was shown, or decided on, as through the API."""
    shown = SeenRevision.objects.filter(revision=OuterRef("pk"), user=user)
    decided = artifact.decisions.filter(
        user=user, digest=OuterRef("digest"), created_at__gte=OuterRef("created_at")
    )
    seen = artifact.revisions.exclude(digest="").filter(Q(Exists(shown)) | Q(Exists(decided)))
    return set(seen.values_list("number", flat=True))
