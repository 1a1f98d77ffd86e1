"""Variables that are meant for other programs send none of our writes elsewhere."""

import json
import sqlite3
import ssl
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support import services
from tests.support.installation import Installation

PROGRAM = """
import django, json
django.setup()
from django.conf import settings
from ricefactor.messaging.celery import app
config = settings.STORAGES["default"].get("OPTIONS", {}).get("client_config")
checksums = config and config.request_checksum_calculation
print(json.dumps([app.conf.broker_url, app.conf.broker_use_ssl, checksums]))
"""


def configured(home, **env):
    env = Installation(home, DJANGO_SETTINGS_MODULE="ricefactor.settings", **env).env
    return json.loads(
        subprocess.run([sys.executable, "-c", PROGRAM], env=env, capture_output=True, check=True).stdout
    )


@pytest.mark.parametrize("command", [["mcp"], ["repo", "list"], ["doctor"]])
def test_another_programs_database_is_never_written_to(tmp_path, command):
    with closing(sqlite3.connect(theirs := tmp_path / "theirs.db")) as database:
        database.execute("CREATE TABLE orders (id)")
    before = theirs.read_bytes()
    result = Installation(tmp_path / "home", DATABASE_URL=f"sqlite:///{theirs}").run(*command, input="")
    assert result.returncode and "orders" in result.stdout + result.stderr
    assert theirs.read_bytes() == before


def test_mcp_sets_up_no_database_that_only_the_generic_variable_names(tmp_path):
    url = services.create_database(services.postgres_url())
    assert "RICEFACTOR_DATABASE_URL" in Installation(tmp_path, DATABASE_URL=url).run("mcp", input="").stderr
    assert services.sql(url, "SELECT * FROM pg_tables WHERE schemaname = 'public'") == []


def test_our_variables_come_first(tmp_path):
    urls = {"REDIS_URL": "redis://127.0.0.1:9/1", "RICEFACTOR_REDIS_URL": "redis://127.0.0.1:9/2"}
    assert (
        configured(tmp_path, CELERY_BROKER_URL="redis://127.0.0.1:9/3", **urls)[0] == "redis://127.0.0.1:9/2"
    )


def test_celery_verifies_a_certificate_and_s3_gets_no_extra_checksums(tmp_path):
    _, tls, checksums = configured(tmp_path, REDIS_URL="rediss://127.0.0.1:9/0", RICEFACTOR_S3_BUCKET="b")
    assert tls == {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    assert checksums == "when_required"


def test_each_clients_set_up_names_the_home(tmp_path):
    clients = Installation(tmp_path).json("mcp-setup")["clients"]
    assert len(clients) == 3 and all(str(tmp_path) in text for text in clients.values())
