"""One line of a proposal's verdict."""

from typing import NamedTuple


class Finding(NamedTuple):
    """`status` is passed, failed, warning or running."""

    status: str
    label: str
    detail: str
    #: Where the review page has the details. By default, in the section of its kind of evidence.
    anchor: str = ""
