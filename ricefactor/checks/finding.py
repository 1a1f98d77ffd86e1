"""One line of a proposal's verdict."""

from typing import NamedTuple


class Finding(NamedTuple):
    """`status` is passed, failed, warning or running. `anchor` is where the review page has the details."""

    status: str
    label: str
    detail: str
    anchor: str
