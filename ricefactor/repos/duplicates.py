"""One repository has one registration, since a second would be a way round the policy of the first."""

from collections.abc import Iterable
from pathlib import Path

from executor.repositories import Remote, is_same_remote, parse_address
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository
from ricefactor.repos.worker_calls import at_working_tree


def registered_at(place: str, among: Iterable[Repository] | None = None) -> Repository | None:
    """The oldest registration of the repository at this URL or path, however that is spelled."""
    known = list(Repository.objects.order_by("pk") if among is None else among)
    places = [each.place for each in known]
    if not places:
        return None
    found = _find_on_disk(Path(place), places) if place.startswith("/") else _find(place, places)
    return None if found is None else known[found]


def _find(place: str, places: list[str]) -> int | None:
    wanted = parse_address(place)
    return next((at for at, other in enumerate(places) if parse_address(other) == wanted), None)


@at_working_tree
def _find_on_disk(path: Path, places: list[str]) -> int | None:
    return _find(str(path), places)


def require_unregistered(repository: Repository, fetched: Remote | None = None) -> None:
    """Refuse a new or moved repository that is registered already.

    With `fetched`, its fresh clone, the other remotes' servers may be asked too.
    """
    others = Repository.objects.exclude(pk=repository.pk or 0).order_by("pk")
    first = registered_at(repository.place, others)
    if first is None and fetched:
        first = next(
            (each for each in others.exclude(url="") if is_same_remote(fetched, each.remote())), None
        )
    if first:
        spelling = "" if first.place == repository.place else f" ({first.place})"
        raise Refusal(
            "REPOSITORY_EXISTS", f"{repository.place} is already registered as {first.name}{spelling}."
        )


def original_of(repository: Repository) -> Repository | None:
    """The earlier registration that this one repeats. Only earlier releases allowed one."""
    if repository.removed_at:
        return None
    return registered_at(repository.place, Repository.objects.filter(pk__lt=repository.pk).order_by("pk"))


def require_original(repository: Repository) -> None:
    """Refuse to write through a second registration of one repository."""
    if first := original_of(repository):
        raise Refusal(
            "DUPLICATE_REPOSITORY",
            f"{repository} is the same repository as {first}, whose policy it would go round. "
            f"Propose the change for {first}, or have an admin remove one of the two.",
        )
