"""The ASGI application: pages and API over HTTP, and live updates over WebSockets."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "ricefactor.settings")
django.setup()

from ricefactor.messaging import wakeups  # noqa: E402
from ricefactor.server.routing import application  # noqa: E402

wakeups.connect()

__all__ = ["application"]
