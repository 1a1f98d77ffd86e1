"""Using the database outside Django's request cycle."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import InterfaceError, OperationalError

from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import DatabaseUnavailable

logger = logging.getLogger(__name__)


@contextmanager
def using_database() -> Iterator[None]:
    """Release this thread's connection after the block, and turn a database outage into a refusal."""
    try:
        yield
    except (OperationalError, InterfaceError) as error:
        logger.warning("MCP could not use the database: %s", error)
        raise DatabaseUnavailable from None
    finally:
        release_connection()
