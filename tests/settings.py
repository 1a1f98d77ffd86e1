"""The product's settings, on PostgreSQL when TEST_DATABASE_URL is set."""

import os

if url := os.environ.get("TEST_DATABASE_URL"):
    os.environ["DATABASE_URL"] = url

from ricefactor.settings import *  # noqa: F403
from ricefactor.settings import DATABASES, RICEFACTOR_HOME

os.environ.pop("DATABASE_URL", None)
if not url:
    # A file, so that threads share it as they do in the product.
    DATABASES["default"]["TEST"] = {"NAME": str(RICEFACTOR_HOME / "test.sqlite3")}
    DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True
