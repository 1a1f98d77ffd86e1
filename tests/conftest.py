"""Sets Django up on a throwaway home, before any other conftest imports a model.

In CI, it also turns every skip into a failure.
"""

import atexit
import os
import shutil
import tempfile

import django
import pytest
from django.apps import apps
from django.db import connection
from django.db.models.signals import post_migrate
from django.utils.module_loading import import_string

from tests.support.schema import migrated_database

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


@pytest.fixture(scope="session")
def django_db_keepdb():
    """On SQLite, the tests' database starts as a copy of one that is already migrated."""
    if connection.vendor == "sqlite":
        shutil.copy(migrated_database(), connection.settings_dict["TEST"]["NAME"])
    return connection.vendor == "sqlite"


def _forget_content_types(**_):
    apps.get_model("contenttypes.ContentType").objects.clear_cache()


# After each test Django empties the tables, and would then write hundreds of permissions and content types
# again. The product goes by roles and uses no permissions, and a content type is written when it is needed.
post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
post_migrate.disconnect(import_string("django.contrib.contenttypes.management.create_contenttypes"))
post_migrate.connect(_forget_content_types)


def _fail_if_skipped(report):
    """CI installs every tool, so there a skip means that something, such as the sandbox, does not work."""
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI", "").lower() == "true":
        report.outcome, report.longrepr = "failed", f"CI runs every test. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
