"""Making text from users, agents and programs fit for a database column."""

from executor.text import storable, storable_json

__all__ = ["counted", "storable", "storable_json"]


def counted(number: int, noun: str) -> str:
    """`1 file`, `2 files`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
