"""`rice-factor submit --from-worktree` proposes what an agent did in another checkout."""

import json

import pytest
from click.testing import CliRunner

from ricefactor.artifacts.models import Artifact
from ricefactor.cli.proposals import submit_command
from tests.support.repos import APP, git


@pytest.fixture(params=["linked", "clone"])
def checkout(request, repo, tmp_path):
    path = tmp_path / "checkout"
    if request.param == "linked":
        git(repo.root, "worktree", "add", "-q", "-b", "work", path)
    else:
        git(tmp_path, "clone", "-q", repo.root, path)
    return path


@pytest.fixture
def submit(repo, checkout, monkeypatch):
    monkeypatch.setattr("ricefactor.cli.invocation.migrate", lambda **_: None)

    def submit(*options, cwd=repo.root, status=0):
        monkeypatch.chdir(cwd)
        result = CliRunner().invoke(submit_command, ["--from-worktree", str(checkout), "--json", *options])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)

    return submit


def commit(root, name, text):
    (root / name).write_text(text)
    git(root, "add", name)
    git(root, "commit", "-qm", f"Edit {name}")


def test_committed_staged_unstaged_and_new_files_are_all_proposed(submit, checkout, repo):
    commit(checkout, ".gitignore", "*.log\n")
    git(checkout, "mv", "README.md", "README.txt")
    (checkout / "app.py").write_text(APP.replace("Hello", "Hi"))
    (checkout / "tests/test_app.py").unlink()
    (checkout / "new").mkdir()
    (checkout / "new/née 1.py").write_text("x = 1\n")
    (checkout / "debug.log").write_text("ignored\n")
    before = git(checkout, "status", "--porcelain")

    made = submit()

    assert (made["status"], made["repo"]) == ("pending", "greeter")
    assert set(made["files"]) == {
        *(".gitignore", "README.md", "README.txt", "app.py", "new/née 1.py", "tests/test_app.py")
    }
    assert git(checkout, "status", "--porcelain") == before
    assert git(repo.root, "status", "--porcelain") == ""


def test_what_main_gained_meanwhile_is_kept(submit, checkout, repo):
    commit(checkout, "app.py", APP.replace("Hello", "Hi"))
    commit(repo.root, "app.py", APP + "\n\nVERSION = 2\n")
    commit(repo.root, "README.md", "# Newer\n")
    made = submit()
    assert made["files"] == ["app.py"]
    after = Artifact.objects.get().revision.change.after["app.py"].data.decode()
    assert after == APP.replace("Hello", "Hi") + "\n\nVERSION = 2\n"


def test_a_clash_with_main_is_refused(submit, checkout, repo):
    (checkout / "app.py").write_text(APP.replace("Hello", "Hi"))
    commit(repo.root, "app.py", APP.replace("Hello", "Howdy"))
    assert submit(status=1)["error"]["code"] == "CONTEXT_NOT_FOUND"


def test_an_untouched_checkout_is_refused_as_such(submit):
    assert submit(status=1)["error"]["code"] == "NO_CHANGES"


def test_more_work_becomes_a_revision(submit, checkout):
    commit(checkout, "a.py", "a = 1\n")
    first = submit()
    (checkout / "b.py").write_text("b = 1\n")
    second = submit("--revises", first["id"], cwd=checkout)
    assert (second["id"], second["revision"], second["files"]) == (first["id"], 2, ["a.py", "b.py"])


def test_run_inside_the_checkout_it_proposes_for_the_original(submit, checkout):
    commit(checkout, "a.py", "a = 1\n")
    made = submit(cwd=checkout)
    assert (made["repo"], made["files"]) == ("greeter", ["a.py"])
