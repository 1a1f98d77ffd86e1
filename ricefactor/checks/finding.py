"""The lines of a proposal's verdict, and the lists behind them."""

from collections.abc import Sequence
from typing import NamedTuple


class Finding(NamedTuple):
    """`status` is passed, failed, warning or running. A note is a fact that neither proves nor warns."""

    status: str
    label: str
    detail: str
    #: Where the review page has the details. By default, in the section of its kind of evidence.
    anchor: str = ""


class Item(NamedTuple):
    """One entry of a list, such as a test, with what it printed."""

    text: str
    output: str = ""
    #: The most characters of `output` that a report shows.
    limit: int = 2_000


class Section(NamedTuple):
    """A list behind the verdict. Its title is our own text, and its items are not."""

    title: str
    items: Sequence[Item]
    #: Whether a person should read it, as opposed to a record of what went well.
    needs_look: bool = True
