"""Keeps every test away from the developer's own installation."""

import atexit
import os
import shutil
import tempfile

import django


def pytest_configure(config):
    home = tempfile.mkdtemp(prefix="ricefactor-tests-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    for name in ("DATABASE_URL", "REDIS_URL", "RICEFACTOR_URL"):
        os.environ.pop(name, None)
    os.environ["RICEFACTOR_HOME"] = home
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    # Commands that tests start choose their own settings.
    os.environ["DJANGO_SETTINGS_MODULE"] = "ricefactor.settings"
