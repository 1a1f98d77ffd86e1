"""What `rice-factor doctor` reports. An app adds to it with a `doctor` module that has `findings()`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One thing that the product needs or can use."""

    name: str
    ok: bool
    #: What was found or, if it is missing, what does not work without it.
    detail: str
    #: How to get it.
    fix: str = ""
    #: Whether proposing, approving and landing a patch depends on it.
    required: bool = False
