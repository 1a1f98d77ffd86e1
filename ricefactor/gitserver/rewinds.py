"""Pushes from a clone that still has a change which a force-push removed from the branch."""

from collections.abc import Iterable, Mapping

from ricefactor.accounts.models import User
from ricefactor.artifacts.models import Artifact
from ricefactor.repos.models import Repository

FLAG = "removed_change"
_NOTE = "It brings back "


def removed_among(repository: Repository, branch: str, messages: Mapping[str, str]) -> dict[str, Artifact]:
    """Given each commit's message, return the commits that are removed changes, as proposed or as landed.

    A landed commit names its change in a trailer, by which it is known after a rebase too.
    """
    found: dict[str, Artifact] = {}
    for artifact in Artifact.objects.filter(repository=repository, branch=branch).exclude(rewound_at=None):
        ids = {
            artifact.commit,
            *(each for pair in artifact.revisions.values_list("pushed", "head") for each in pair),
        }
        trailer = f"Rice-Factor-Artifact: {artifact.pk}"
        found |= {
            commit: artifact for commit, message in messages.items() if commit in ids or trailer in message
        }
    return found


def notes_on(removed: Iterable[Artifact], paths: Iterable[str]) -> list[str]:
    """Return a note for each removed change of which these paths bring something back."""
    touched = set(paths)
    return [
        f"{_NOTE}“{each}” ({each.commit[:12]}), which a force-push removed from {each.branch}."
        for each in dict.fromkeys(removed)
        if not touched.isdisjoint(each.touched_paths())
    ]


def keep_flag(artifact: Artifact, actor: User) -> None:
    """Keep the flag on a revision that was made from the previous one, and not from a new push."""
    new = artifact.revision
    if new.reprepared or new.amendment:
        old = artifact.revisions.exclude(pk=new.pk).exclude(digest="").only("flags", "notes").last()
        if old and FLAG in old.flags and FLAG not in new.flags:
            new.flags = [*new.flags, FLAG]
            new.notes = [*new.notes, *(note for note in old.notes if note.startswith(_NOTE))]
            new.save(update_fields=["flags", "notes"])
