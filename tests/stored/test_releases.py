"""What each earlier release stored must open whole in this one. Never edit `releases/`; add to it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from recipes.state import State
from tests.stored.record import SECRET_KEY, TOKEN, host_remotes
from tests.support.forges import GitHub
from tests.support.installation import Installation
from tests.support.repos import git, make_repository

RELEASES = sorted((Path(__file__).parent / "releases").iterdir())
FORMAT_2 = Path(__file__).parent / "releases/format-2"
#: Tables of Django and django-axes. The rest are ours.
FRAMEWORK = ("auth_", "axes_", "django_", "sqlite_", "accounts_user_")


def query(home, sql, *parameters):
    with closing(sqlite3.connect(home / "db.sqlite3")) as database, database:
        return database.execute(sql, parameters).fetchall()


def row_counts(home):
    tables = [name for (name,) in query(home, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    ours = [table for table in tables if not table.startswith(FRAMEWORK)]
    return {table: query(home, f'SELECT count(*) FROM "{table}"')[0][0] for table in ours}


def unpack(release, folder):
    """The release's home and repository under `folder`, as if they had always been there."""
    home = shutil.copytree(release / "home", folder / "home")
    root = shutil.copytree(release / "repository", folder / "greeter", ignore=shutil.ignore_patterns("audit"))
    make_repository(root, {})
    shutil.copytree(release / "repository/audit", root / "audit")
    with closing(sqlite3.connect(home / "db.sqlite3")) as database:
        database.executescript((release / "database.sql").read_text())
    query(home, "UPDATE repos_repository SET path = ? WHERE path != ''", str(root))
    for state in home.glob("recipes/*"):
        state.rename(State(home, root).folder)
    for exported in release.glob("remotes/*"):
        git(folder, "init", "-q", "--bare", "-b", "main", remote := folder / "remotes" / exported.stem)
        git(remote, "fast-import", "--quiet", input=exported.read_bytes())
    return home, root


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_stored_installation_opens_whole_and_carries_on(release, tmp_path, request):
    home, root = unpack(release, tmp_path)
    stored = row_counts(home)
    assert [table for table, count in stored.items() if not count] == []
    query(home, "UPDATE builds_buildround SET cost_usd = 0.5")
    installation = Installation(home, RICEFACTOR_SECRET_KEY=SECRET_KEY, **host_remotes(tmp_path / "remotes"))
    request.addfinalizer(installation.stop)

    assert installation.json("audit", "verify")["ok"]
    upgraded = row_counts(home)
    assert query(home, "SELECT sum(cost_usd) FROM spending_charge") == [(stored["builds_buildround"] / 2,)]
    assert [table for table, count in stored.items() if upgraded.get(table, 0) < count] == []
    pending = query(home, "SELECT id FROM approvals_proposal WHERE status = 'pending'")
    assert pending and set(pending) <= set(query(home, "SELECT proposal_id FROM approvals_wait"))
    assert all(item["verdict"] for item in installation.json("list", "--needs-me")["items"])
    plan = installation.json("plan", "recipes/money", program="recipe-executor", cwd=root)
    assert [recipe["rebuild"] for recipe in plan["recipes"]] == [False]

    installation.up()
    api = installation.client(TOKEN)
    browser = httpx.Client(base_url=installation.url, follow_redirects=True, timeout=90, trust_env=False)
    browser.get(installation.sign_in_link)
    for kind, key in {"artifacts": "id", "builds": "id", "runs": "id", "sessions": "sessionId"}.items():
        items = api.get(f"/{kind}").json()["items"]
        assert items, kind
        for item in items:
            api.get(f"/{kind}/{item[key]}").raise_for_status()
            assert browser.get(f"/{kind}/{item[key]}/").raise_for_status().url.path.startswith(f"/{kind}/")
    [shot] = api.get("/screenshots").json()["items"]
    assert api.get(f"/screenshots/{shot['screenshotId']}").content.startswith(b"\x89PNG")

    artifacts = {item["title"]: item for item in api.get("/artifacts").json()["items"]}
    applied = api.get(f"/artifacts/{artifacts['Welcome people']['id']}").json()
    assert (applied["revision"], applied["comments"][0]["body"]) == (2, "Warmer, please")
    assert "-    return 'Warm welcome" in api.post(f"/artifacts/{applied['id']}/undo").json()["diff"]

    # An approval given to that release still holds, for exactly what was approved.
    query(home, "DELETE FROM checks_check")  # They would run again, which needs a sandbox.
    run = api.post(f"/artifacts/{artifacts['Add a guide']['id']}/runs", json={"mode": "apply"}).json()
    assert api.get(f"/runs/{run['id']}?wait=60").json()["errors"] == []
    assert (root / "guide.md").read_text() == "Café\n"
    assert installation.json("audit", "verify")["ok"]


def test_work_on_remotes_goes_on_after_an_upgrade(tmp_path, request):
    home, _ = unpack(FORMAT_2, tmp_path)
    remotes = tmp_path / "remotes"
    installation = Installation(home, RICEFACTOR_SECRET_KEY=SECRET_KEY, **host_remotes(remotes))
    request.addfinalizer(installation.stop)
    waiting = dict(query(home, "SELECT title, id FROM runs_run WHERE kind = 'apply' AND status = 'queued'"))
    assert len(waiting) == 2

    with GitHub(remotes / "shop.git") as forge:
        branch = git(forge.origin, "branch", "--list", "--format=%(refname:short)", "rice-factor/*").strip()
        pull_request = forge.add(branch, title="Offer the hours")
        query(home, "UPDATE approvals_policy SET forge_url = ? WHERE forge_url != ''", forge.url)
        installation.up()
        api = installation.client(TOKEN)
        forge.merge(pull_request)
        for run in waiting.values():
            ended = api.get(f"/runs/{run}?wait=60").json()
            assert (ended["status"], ended["errors"]) == ("success", [])
    message = git(remotes / "manual.git", "log", "-1", "--format=%B")
    assert message.startswith("Queue the hours\n\nPeople keep asking.") and "Approved-by: owner" in message
    assert git(remotes / "manual.git", "show", "main:hours.txt") == "Open daily\n"

    [agent] = installation.json("agent", "list")["items"]
    assert (agent["name"], agent["model_url"]) == ("scripted", "https://model.example.invalid")
    [made] = [each for each in api.get("/artifacts").json()["items"] if each["title"] == "Say goodbye"]
    assert "+Goodbye" in api.get(f"/artifacts/{made['id']}").json()["diff"]
    assert installation.json("audit", "verify")["ok"]


def test_a_stored_backup_is_restored_whole(tmp_path):
    stored = row_counts(unpack(FORMAT_2, tmp_path)[0])
    installation = Installation(tmp_path / "restored")

    installation.json("restore", FORMAT_2 / "backup.zip")

    restored = row_counts(installation.home)
    assert [table for table, count in stored.items() if restored[table] < count] == []
    assert len(list(installation.home.glob("screenshots/**/*.png"))) == 5
