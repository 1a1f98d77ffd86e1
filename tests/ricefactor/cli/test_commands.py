import subprocess
import sys

import click
import pytest

from ricefactor.accounts.tokens import user_for_token
from ricefactor.cli.main import COMMANDS, main
from tests.support.repos import APP, PATCH, git, make_repository, new_file_patch

SCAFFOLD = """\
artifact_type: ScaffoldPlan
artifact_version: "1.0"
payload:
  files:
    - {path: src/cart.py, description: The cart, kind: source}
"""


@pytest.fixture
def approve(cli):
    def approve(text):
        return cli("approve", cli("submit", "-", "--json", input=text)["id"], "--json")["id"]

    return approve


def test_submit_approve_apply_and_undo(cli, repo):
    submitted = cli("submit", "-", "--title", "Welcome", "--json", input=PATCH)
    short = submitted["id"][:8]
    assert cli("apply", short, "--json", status=1)["error"]["code"] == "NOT_APPROVED"
    assert "+    return 'Welcome" in cli("show", short)
    cli("approve", short, "--digest", "other", status=1)
    cli("approve", short)

    assert cli("apply", "--dry-run", "--json")["status"] == "success"
    assert (repo.root / "app.py").read_text() == APP
    assert "Applied." in cli("apply", "--commit")
    assert git(repo.root, "log", "-1", "--format=%s") == "Welcome\n"

    cli("approve", cli("undo", short, "--json")["id"])
    cli("apply")
    assert (repo.root / "app.py").read_text() == APP
    assert [item["status"] for item in cli("--json", "list")["items"]] == ["applied", "applied"]


def test_a_refused_patch_exits_with_1_and_wrong_usage_with_2(cli):
    refused = cli("submit", "-", "--files", "docs/**", "--json", input=PATCH, status=1)

    assert (refused["status"], refused["error"]["code"]) == ("invalid", "UNDECLARED_FILE")
    cli("submit", status=2)
    cli("reject", refused["id"], status=2)


def test_without_an_id_several_candidates_are_listed(cli, approve):
    assert "No approved Diff" in cli("apply", status=1)
    ids = [approve(PATCH), approve(new_file_patch("new.txt"))]

    message = cli("apply", "--json", status=1)["error"]["message"]

    assert all(id in message for id in ids)


def test_scaffold_takes_a_yaml_file_saved_on_windows(cli, approve, repo):
    diff = approve(PATCH)
    approve(SCAFFOLD.replace("\n", "\r\n").encode("utf-16"))

    assert "not a ScaffoldPlan" in cli("scaffold", diff, status=1)
    cli("scaffold")

    assert "The cart" in (repo.root / "src/cart.py").read_text()


def test_lock_and_unlock(cli):
    change = new_file_patch("tests/test_new.py")
    assert cli("lock", "--json")["files"] == ["tests/test_app.py"]
    assert cli("submit", "-", "--json", input=change, status=1)["error"]["code"] == "TESTS_LOCKED"

    cli("unlock", "--reason", "New behaviour")

    assert cli("submit", "-", "--json", input=change)["status"] == "pending"


def test_assign(cli, pending, teammate):
    assert cli("assign", pending.pk, "teammate", "--json")["asked"] == ["teammate"]
    assert str(pending.pk)[:8] not in cli("list", "--needs-me")
    assert "not a reviewer" in cli("assign", pending.pk, "nobody", "--json", status=1)["error"]["message"]
    assert cli("assign", pending.pk) == "Assigned to nobody.\n"
    assert str(pending.pk)[:8] in cli("list", "--needs-me")


def test_audit_verify_and_rebuild(cli, approve, repo):
    approve(PATCH)
    log = repo.root / "audit/executions.log"
    log.write_text(log.read_text().replace("proposal.waiting", "proposal.missing"))

    assert "entry 2 was edited" in cli("audit", "verify", status=1)
    cli("audit", "rebuild")
    assert cli("audit", "verify", "--json")["ok"]


def test_tokens_and_people(cli, repo, tmp_path):
    other = make_repository(tmp_path / "other")
    created = cli("token", "create", "Claude Code", "--role", "agent", "--repo", other, "--json")
    assert (created["name"], created["user"]) == ("Claude Code", "claude-code")
    assert [each.name for each in user_for_token(created["token"]).repositories.all()] == ["other"]
    assert created["token"] not in cli("token", "list")

    cli("token", "revoke", created["id"])

    assert user_for_token(created["token"]) is None
    assert "/invitation/" in cli("user", "add", "newcomer", "--role", "reviewer")
    assert "/sign-in/link/" in cli("login-link", "newcomer")


def test_text_from_an_agent_cannot_drive_the_terminal(cli):
    shown = cli("show", cli("submit", "-", "--json", input=new_file_patch("a.txt", "x\u202ey\x08\n"))["id"])

    assert "+x<U+202E>y<U+0008>" in shown


def test_outside_a_repository_the_cause_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert "git repository" in cli("submit", "-", input=PATCH, status=1)
    cli("list")


def test_every_listed_command_loads():
    for name in COMMANDS:
        assert isinstance(main.get_command(click.Context(main), name), click.Command)


def test_help_loads_neither_django_nor_playwright():
    script = (
        "import sys; from ricefactor.cli.main import main; main(['--help'], standalone_mode=False); "
        "print(sorted({'django', 'playwright', 'celery'} & set(sys.modules)))"
    )

    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout

    assert "submit" in output
    assert output.endswith("[]\n")


def test_doctor_names_what_is_missing(installation):
    installation.env["PATH"] = "/nonexistent"

    report = installation.json("doctor", status=1)

    git_finding = next(finding for finding in report["findings"] if finding["name"] == "git")
    assert (report["ok"], git_finding["ok"]) == (False, False)
    assert "install git" in git_finding["fix"]


def test_approve_binds_to_what_show_printed(cli):
    identifier = cli("submit", "-", "--agent", "bot", "--json", input=PATCH)["id"]
    cli("show", identifier)
    cli("submit", "-", "--agent", "bot", "--revises", identifier, input=new_file_patch("unseen.py"))

    assert cli("approve", identifier, "--json", status=1)["error"]["code"] == "DIGEST_MISMATCH"
    assert "unseen.py" in cli("show", identifier)
    assert cli("approve", identifier, "--json")["status"] == "approved"


def test_without_an_id_one_that_has_gone_stale_is_no_candidate(cli, approve, repo):
    approve(PATCH), approve(new_file_patch("a.txt"))
    (repo.root / "app.py").write_text("edited\n")

    cli("apply")
    assert (repo.root / "a.txt").exists()

    approve(new_file_patch("b.txt"))
    (repo.root / "b.txt").write_text("mine\n")
    assert cli("apply", "--json", status=1)["error"]["code"] == "STALE"


def test_a_damaged_repository_holds_up_only_itself(cli, approve, tmp_path):
    other = make_repository(tmp_path / "other")
    cli("approve", cli("submit", "-", "--repo", other, "--json", input=PATCH)["id"])
    (other / ".git/rice-factor/journal").write_text("damaged")

    approve(PATCH)
    cli("apply")
    assert "damaged" in cli("apply", "--repo", other, status=1)


def test_a_project_with_a_file_called_audit_is_served_without_the_mirror(cli, tmp_path):
    other = make_repository(tmp_path / "other", {"app.py": APP, "audit": "#!/bin/sh\n"})
    cli("approve", cli("submit", "-", "--repo", other, "--json", input=PATCH)["id"])

    cli("apply", "--repo", other)

    assert git(other, "status", "--porcelain") == " M app.py\n"
    assert cli("audit", "verify", "--repo", other, "--json")["ok"]


def test_a_repo_option_that_is_not_utf8_is_refused(cli):
    assert cli("list", "--repo", "/caf\udce9", "--json", status=1)["error"]["code"] == "NOT_A_REPOSITORY"
