"""Keeps secrets out of the process's own log."""

import logging
import re

from executor.secret_scan import mask

#: The secret in the path of a sign-in link or an invitation, which is logged when its request fails.
_LINK_SECRET = re.compile(r"(/(?:sign-in/link|invitation)/)[\w-]{20,}")


class MaskingFormatter(logging.Formatter):
    """Masks secrets in each record, including its traceback."""

    def format(self, record: logging.LogRecord) -> str:
        return mask(_LINK_SECRET.sub(r"\1[masked: link]", super().format(record)))
