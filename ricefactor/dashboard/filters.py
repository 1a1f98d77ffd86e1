"""Search conditions that several lists share."""

import re
from uuid import UUID

from django.db.models import Q


def id_starts_with(word: str) -> Q:
    """Matches the rows whose UUID starts with the word, and none if it is not the start of one."""
    digits = word.lower().replace("-", "")
    if not re.fullmatch("[0-9a-f]{6,32}", digits):
        return Q(pk__in=[])
    return Q(pk__range=(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))))
