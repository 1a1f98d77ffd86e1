"""Sets Django up on a throwaway home, before any other conftest imports a model."""

import atexit
import os
import shutil
import tempfile

import django

_home = tempfile.mkdtemp(prefix="ricefactor-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
for _name in ("DATABASE_URL", "REDIS_URL", "RICEFACTOR_URL", "RICEFACTOR_EMAIL_URL", "RICEFACTOR_TOKEN"):
    os.environ.pop(_name, None)
for _name in ("RICEFACTOR_DATABASE_URL", "RICEFACTOR_REDIS_URL", "RICEFACTOR_SIGNING_KEY"):
    os.environ.pop(_name, None)
os.environ["RICEFACTOR_HOME"] = _home
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()
# Programs that tests start must not inherit the tests' settings.
del os.environ["DJANGO_SETTINGS_MODULE"]
