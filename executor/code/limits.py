"""Limits on the size of one proposal. They are checked before any costly work."""

from executor.code.errors import LimitExceededError

_MIB = 1024 * 1024

MAX_PATCH_BYTES = 16 * _MIB
MAX_DOCUMENT_BYTES = 24 * _MIB  # room for the largest patch in base64
MAX_FILE_BYTES = 32 * _MIB
MAX_CHANGE_BYTES = 128 * _MIB
MAX_LINES = 1_000_000
MAX_FILES = 5_000
MAX_DECLARED_LENGTH = 500_000  # of all the declared patterns together
MAX_HUNKS = 50_000
MAX_NESTING = 50
MAX_ALIASES = 1_000
MAX_VALUES = 200_000


def enforce(amount: int, limit: int, what: str) -> None:
    """Refuse when `amount` is past `limit`. `what` is a plural, such as "files in one change"."""
    if amount > limit:
        raise LimitExceededError(f"Too many {what}: the limit is {limit:,}. Send it in smaller parts.")
