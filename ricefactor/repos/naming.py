"""What every new or changed repository must meet."""

import re
from itertools import count

from django.core.exceptions import ValidationError

from ricefactor.lib.errors import Invalid, Refusal
from ricefactor.repos.duplicates import require_unregistered
from ricefactor.repos.models import Repository


def unused_name(wanted: str) -> str:
    """A valid name like `wanted` that no repository has."""
    taken = set(Repository.objects.values_list("name", flat=True))
    stem = re.sub(r"[^\w. -]+", "-", wanted).strip(". -")[:90] or "repository"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def validate(repository: Repository) -> None:
    """Refuse a bad field, and a name or a place that is another repository's."""
    others = Repository.objects.exclude(pk=repository.pk or 0)
    if not Repository.objects.filter(
        pk=repository.pk or 0, path=repository.path, url=repository.url
    ).exists():
        require_unregistered(repository)
    if others.filter(name=repository.name).exists():
        raise Refusal("REPOSITORY_EXISTS", f"Another repository is already named {repository.name}.")
    try:
        repository.full_clean()
    except ValidationError as error:
        raise Invalid.from_fields("INVALID_REQUEST", error.message_dict) from None
