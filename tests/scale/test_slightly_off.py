"""A deployment that is slightly off: `doctor`, and the error, name the cause."""

import shutil

import httpx
import pytest

from tests.support import services
from tests.support.installation import Installation, eventually, new_installation
from tests.support.repos import PATCH, make_repository
from tests.support.schema import migrated_postgres, migrated_sqlite


@pytest.fixture
def scaled(tmp_path):
    with new_installation(tmp_path / "home", scaled=True) as made:
        yield made


def complaints(installation):
    findings = installation.json("doctor", status=1)["findings"]
    return " ".join(
        f"{each['detail']} {each['fix']}" for each in findings if each["required"] and not each["ok"]
    )


def test_processes_that_disagree(scaled, tmp_path):
    other_database = services.redis_url().rpartition("/")[0] + "/7"
    scaled.launch("worker", REDIS_URL=other_database)
    scaled.worker(RICEFACTOR_HOME=str(tmp_path / "elsewhere"))
    shutil.copy(migrated_sqlite(), scaled.home / "db.sqlite3")
    scaled.worker(DATABASE_URL="")
    scaled.start("up", "--port", 0, ready="/sign-in/link/", REDIS_URL="")
    said = complaints(scaled)
    for cause in ("/7 (", "uses no Redis", "another secret key", "RICEFACTOR_S3_BUCKET", "another database"):
        assert cause in said


def test_a_queue_that_nobody_serves(scaled, tmp_path):
    root = make_repository(tmp_path / "shop")
    scaled.json("check", "add", "unit", "true", "--repo", root)
    scaled.up(workers=0)
    assert "None serves" in complaints(scaled)
    client = scaled.client(scaled.token("lead", "admin"))
    path = f"/artifacts/{client.post('/artifacts', json={'repo': 'shop', 'patch': PATCH}).json()['id']}"
    eventually(lambda: "No worker serves the checks queue" in client.get(path).json()["checks"][0]["output"])


def test_a_database_that_is_down(tmp_path):
    with services.Postgres() as postgres:
        installation = Installation(tmp_path, DATABASE_URL=migrated_postgres(postgres.url))
        try:
            installation.up()
            client = installation.client(installation.token("lead", "admin"))

            def ask(path):
                return httpx.get(installation.url + path, headers=client.headers, timeout=60, trust_env=False)

            assert ask("/readyz").status_code == 200
            postgres.stop()
            assert (ask("/readyz").status_code, ask("/healthz").status_code) == (503, 200)
            assert "ricefactor_database_up 0" in ask("/metrics").text
            assert client.get("/repos").json()["error"]["code"] == "DATABASE_UNAVAILABLE"
            postgres.start()
            eventually(lambda: ask("/readyz").status_code == 200)
        finally:
            installation.stop()
