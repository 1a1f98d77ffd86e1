"""Sets Django up on a throwaway home, before any other conftest imports a model, and orders the tests.

In CI, it also turns every skip into a failure.
"""

import atexit
import gc
import os
import shutil
import tempfile

import django
import pytest
from django.apps import apps
from django.db import connection
from django.db.models.signals import post_migrate
from django.utils.module_loading import import_string
from platformdirs import user_cache_path

from tests.support.schema import CACHE, migrated_sqlite

_home = tempfile.mkdtemp(prefix="ricefactor-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
for _name in ("DATABASE_URL", "REDIS_URL", "RICEFACTOR_URL", "RICEFACTOR_EMAIL_URL", "RICEFACTOR_TOKEN"):
    os.environ.pop(_name, None)
for _name in ("RICEFACTOR_DATABASE_URL", "RICEFACTOR_REDIS_URL", "RICEFACTOR_SIGNING_KEY"):
    os.environ.pop(_name, None)
os.environ["RICEFACTOR_HOME"] = _home
# A program that a test gives another HOME would spend seconds compiling the secret scanner's rules again.
os.environ.setdefault("KF_RULE_CACHE_DIR", str(user_cache_path("kingfisher") / "rule-cache"))
# Each browser starts Playwright's driver, which is a large Node program.
os.environ.setdefault("NODE_COMPILE_CACHE", str(CACHE / "node"))
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()
# Programs that tests start must not inherit the tests' settings.
del os.environ["DJANGO_SETTINGS_MODULE"]


@pytest.fixture(scope="session")
def django_db_keepdb():
    """On SQLite, the tests' database starts as a copy of one that is already migrated."""
    if connection.vendor == "sqlite":
        shutil.copy(migrated_sqlite(), connection.settings_dict["TEST"]["NAME"])
    return connection.vendor == "sqlite"


@pytest.fixture(autouse=True)
def faults_ignore_the_load(monkeypatch):
    """Other tests that keep the processors busy must not starve a planted fault's run, or make it a hang."""
    monkeypatch.setattr("executor.checks.fault_runs.NICENESS", 0)
    monkeypatch.setattr("executor.checks.fault_judging.HANG_SECONDS", 60)


def _forget_content_types(**_):
    apps.get_model("contenttypes.ContentType").objects.clear_cache()


# After each test Django empties the tables, and would then write hundreds of permissions and content types
# again. The product goes by roles and uses no permissions, and a content type is written when it is needed.
post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
post_migrate.disconnect(import_string("django.contrib.contenttypes.management.create_contenttypes"))
post_migrate.connect(_forget_content_types)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The modules that collecting imports stay in use, so the garbage collector need never look at them."""
    atexit.register(gc.freeze)
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


#: The slowest tests start first, so that none of them runs alone at the end.
_SLOWEST = (
    "tests/executor/checks/test_differences.py",
    "tests/faults/",
    "tests/ricefactor/pages/test_live_browser.py",
    "tests/ricefactor/pages/test_accessibility.py",
    "tests/ricefactor/checks/test_test_proof.py",
    "tests/scale/",
    "tests/stored/",
    "tests/package/",
    "tests/ricefactor/builds/",
    "tests/ricefactor/sessions/",
    "tests/ricefactor/remotes/",
    "tests/ricefactor/checks/",
    "tests/executor/browser/",
    "tests/recipes/build/",
    "tests/executor/checks/",
    "tests/ricefactor/",
)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """A folder's files stay together, since the servers and browsers that they share stop between folders."""

    def place(item):
        path = item.nodeid.partition("::")[0]
        return [not path.startswith(slow) for slow in _SLOWEST], path

    items.sort(key=place)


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
