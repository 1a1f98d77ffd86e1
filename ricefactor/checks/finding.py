"""One line of a proposal's verdict."""

from collections.abc import Sequence
from typing import NamedTuple

#: How many names a finding lists before it counts the rest.
NAMED = 3


class Finding(NamedTuple):
    """`status` is passed, failed, warning or running. `anchor` is where the review page has the details."""

    status: str
    label: str
    detail: str
    anchor: str


def some(names: Sequence[str]) -> str:
    """Join the first few names, and count the rest."""
    return ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED:,} more" if len(names) > NAMED else "")
