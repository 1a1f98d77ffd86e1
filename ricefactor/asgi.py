"""The ASGI application: pages and API over HTTP, and live updates over WebSockets."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "ricefactor.settings")
django.setup()

from ricefactor import live  # noqa: E402
from ricefactor.web.routing import application  # noqa: E402

live.connect()

__all__ = ["application"]
