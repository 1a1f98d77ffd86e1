"""Adding a remote, and working with it from the API, the terminal and MCP."""

import pytest

from executor.repositories import Credentials
from ricefactor.repos.remotes import add_remote
from tests.ricefactor.builds.conftest import scripted
from tests.ricefactor.cli.conftest import cli
from tests.ricefactor.mcp.conftest import call, connect
from tests.ricefactor.remotes.conftest import subjects
from tests.support.recipes import QUICK, write_recipe
from tests.support.refusals import refused
from tests.support.repos import APP, git
from tests.support.sshd import Sshd, new_key
from tests.support.team import make_origin, setting

__all__ = ["call", "cli", "connect", "scripted"]


def test_the_branch_defaults_to_the_remotes_head(api, owner, origin):
    git(origin, "branch", "-m", "main", "trunk")
    added = api(owner).post("/repos", name="shop", url=f"file://{origin}").json()
    assert (added["branch"], added["git_url"].endswith("/git/shop.git")) == ("trunk", True)
    assert api(owner).post("/repos", name="shop", url=f"file://{origin}").json() == added
    policy = api(owner).get("/repos/shop/policy").json()
    assert (policy["landing"], policy["keep_approvals"], policy["binary_files"]) == ("push", True, [])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"url": "ext::sh -c id"}, "Give an address"),
        ({"url": "--upload-pack=id"}, "Give an address"),
        ({"url": "file://{}/nowhere"}, "could not be read"),
        ({"url": "file://{}/origin.git", "branch": "mian"}, "It has main"),
        ({"url": "file://{}/empty.git"}, "no branch yet"),
    ],
)
def test_what_cannot_be_added_says_why(api, owner, origin, tmp_path, body, cause):
    git(tmp_path, "init", "-q", "--bare", "empty.git")
    reply = api(owner).post("/repos", name="shop", **body | {"url": body["url"].format(tmp_path)})
    assert cause in reply.json()["error"]["message"]
    assert api(owner).get("/repos").json()["items"] == []


class TestOverSsh:
    @pytest.fixture
    def sshd(self):
        with Sshd() as server:
            yield server

    @pytest.fixture
    def repo(self, owner, origin, sshd):
        return add_remote(owner, "shop", sshd.url(origin), credentials=Credentials(ssh_key=sshd.key))

    def test_a_change_lands_with_the_stored_key(self, edit, land, origin, repo):
        land(edit(setting(1), title="Over SSH"))
        assert subjects(origin) == ["Over SSH"]
        assert not list(repo.root.parent.glob(".key-*"))

    def test_another_key_is_refused(self, owner, origin, sshd, tmp_path):
        stranger = Credentials(ssh_key=new_key(tmp_path / "key").read_text())
        with refused("REMOTE_UNREACHABLE", "Permission denied"):
            add_remote(owner, "shop", sshd.url(origin), credentials=stranger)


def test_the_terminal_takes_a_bare_path_and_then_its_name(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = make_origin(tmp_path / "other")
    cli("repo", "add", other, "--name", "other")
    patch = "--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-# Greeter\n+# Hello\n"
    made = cli("submit", "-", "--repo", "other", "--title", "Retitle", "--json", input=patch)
    assert "main" in cli("show", made["id"])
    cli("approve", made["id"])
    cli("apply", made["id"])
    assert subjects(other) == ["Retitle"]


def test_an_agent_with_no_shell_reads_edits_and_lands(call, colleague, origin, api, teammate):
    colleague.publish("By hand", {"docs/a b.md": "Say hello\n"})
    assert "docs/a b.md" in str(call("list_files", pattern="docs"))
    assert "docs/a b.md" in str(call("search_files", text="Say hello"))
    assert call("read_file", path="app.py")["text"] == APP
    assert call.failing("read_file", path="../x")["error"]["code"] == "PATH_ESCAPES_REPO"

    made = call("propose", title="Be warm", edits=[{"path": "app.py", "old": "Hello", "new": "Welcome"}])
    made = call("revise", id=made["id"], description="People like it.")
    api(teammate).post(f"/artifacts/{made['id']}/approve", digest=made["digest"])
    assert call("apply", id=made["id"])["status"] == "applied"
    assert "People like it." in git(origin, "log", "-1")


@pytest.mark.parametrize(
    ("old", "cause"),
    [("name", "app.py"), ("not there", "app.py"), ("", "exists")],
    ids=["often", "never", "new"],
)
def test_an_edit_must_match_exactly_once(edit, old, cause):
    artifact = edit({"path": "app.py", "old": old, "new": "x"})
    assert artifact.status == "invalid" and cause in artifact.revision.error_message


def test_only_its_author_withdraws_a_proposal(edit, api, agent, teammate):
    path = f"/artifacts/{edit(setting(1)).pk}"
    assert api(teammate).post(f"{path}/withdraw").status_code == 403
    assert [api(agent).post(f"{path}/withdraw").json()["status"] for _ in range(2)] == ["withdrawn"] * 2
    assert api(teammate).post(f"{path}/approve", digest="").json()["error"]["code"] == "WITHDRAWN"


def test_a_recipe_is_built_from_the_branch(scripted, colleague, api, teammate, land, origin, repo):
    write_recipe(colleague.root / "recipes", "twice")
    colleague.commit("A recipe", {"recipes/recipes.toml": QUICK})
    colleague.git("push", "-q")
    assert api(teammate).post("/builds", repo="greeter", path="recipes").json()["status"] == "success"
    land(repo.proposals.get(kind="artifact").specific)
    assert "def double" in git(origin, "show", "main:src/twice/__init__.py")
    again = api(teammate).post("/builds", repo="greeter", path="recipes").json()
    assert [recipe["status"] for recipe in again["recipes"]] == ["skipped"]
