"""A backup made while SQLite is in use, restored to PostgreSQL and an S3-compatible store, and back."""

import json
import stat
import zipfile
from pathlib import Path

import pytest

from tests.support.installation import Installation, new_installation
from tests.support.repos import PATCH, git, make_repository, new_file_patch
from tests.support.services import create_database, drop_database, postgres_url

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def bucket():
    """A client of an empty bucket on loopback, and the settings that lead to it."""
    import boto3  # Both are slow to import, and every test process collects this file.
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    s3 = boto3.resource("s3", "us-east-1", endpoint_url=endpoint, **keys)
    named = {"BUCKET": "shots", "PREFIX": "team", "ENDPOINT": endpoint, "REGION": "us-east-1"}
    named |= {"ACCESS_KEY": "dummy", "SECRET_KEY": "dummy"}
    yield s3.create_bucket(Bucket="shots"), {f"RICEFACTOR_S3_{name}": value for name, value in named.items()}
    server.stop()


@pytest.fixture
def empty_database():
    url = create_database(postgres_url())
    yield url
    drop_database(postgres_url(), url)


@pytest.fixture(scope="module")
def older_backup(tmp_path_factory):
    """From before the later migrations of one app, which add tables and columns."""
    folder = tmp_path_factory.mktemp("older")
    with new_installation(folder / "home", scaled=False) as old:
        old.run("manage.py", "migrate", "axes", "0005", program="python", cwd=CHECKOUT).check_returncode()
        old.json("backup", folder / "older.zip")
    return folder / "older.zip"


def approve(api, patch):
    artifact = api.post("/artifacts", json={"repo": "greeter", "title": "Grüße 🌾", "patch": patch}).json()
    api.post(f"/artifacts/{artifact['id']}/approve", json={"digest": artifact["digest"]})
    return artifact["id"]


def apply(api, artifact):
    run = api.post(f"/artifacts/{artifact}/runs", json={"mode": "apply", "commit": True}).json()
    return api.get(f"/runs/{run['id']}?wait=60").json()["status"]


def contents(path):
    """A backup's rows and files, in a form that does not depend on the database's order."""

    def rows(data):
        return sorted(json.dumps(json.loads(line), sort_keys=True) for line in data.splitlines())

    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if name != "manifest.json"}
    return {name: rows(data) if name.startswith("database/") else data for name, data in members.items()}


def test_an_installation_moves_to_postgresql_and_s3_and_carries_on(tmp_path, bucket, empty_database):
    root, first, second = make_repository(tmp_path / "greeter"), tmp_path / "1.zip", tmp_path / "2.zip"
    with new_installation(tmp_path / "old", scaled=False) as old:
        old.up("--repo", root)
        api = old.client(token := old.token("lead", "admin"))
        assert apply(api, approve(api, PATCH)) == "success"
        waiting = approve(api, new_file_patch("later.txt"))
        (old.home / "screenshots" / "session").mkdir(parents=True)
        (old.home / "screenshots" / "session" / "one.png").write_bytes(b"\x89PNG")
        old.json("backup", first)

    store, settings = bucket
    new = Installation(tmp_path / "new", DATABASE_URL=empty_database, **settings)
    new.json("restore", first)
    new.json("backup", second)
    try:
        new.up()
        api = new.client(token)
        outcomes = [apply(api, waiting), apply(api, approve(api, new_file_patch("new.txt")))]
        chain = api.get("/repos/greeter/audit/verify").json()
    finally:
        new.stop()

    assert stat.S_IMODE(first.stat().st_mode) == 0o600
    assert contents(second) == contents(first)
    assert [each.key for each in store.objects.all()] == ["team/session/one.png"]
    assert outcomes == ["success", "success"]
    assert chain["ok"], chain
    assert git(root, "rev-list", "--count", "HEAD") == "4\n"


def test_a_backup_with_an_older_schema_is_loaded_and_migrated(older_backup, tmp_path):
    with new_installation(tmp_path / "new", scaled=True) as new:
        new.json("restore", older_backup)
        new.json("backup", tmp_path / "now.zip")

    before, after = contents(older_backup), contents(tmp_path / "now.zip")
    assert after["database/accounts_user.jsonl"] == before["database/accounts_user.jsonl"]
    assert after.keys() > before.keys()
