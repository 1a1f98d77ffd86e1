"""Building the dictionaries of JSON replies."""

from typing import Any


def present(**fields: object) -> dict[str, Any]:
    """Return the fields that are not None or empty."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
