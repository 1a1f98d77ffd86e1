"""A command that passes on the host passes as a check, unless it needs what the sandbox denies."""

import os
import shutil

import pytest

from executor import sandbox
from ricefactor.checks.configuration import save_environment
from ricefactor.repos.actions import move_repository
from tests.support.repos import git
from tests.support.sandbox import needs_sandbox

pytestmark = needs_sandbox


@pytest.fixture
def passes(add_check, propose):
    def passes(command):
        add_check(command)
        result = propose().check_results.get()
        assert result.status == "passed", result.output

    return passes


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")
def test_a_program_that_reserves_terabytes(passes):
    passes("echo 'int main(){}' > a.c && cc -fsanitize=address a.c && ASAN_OPTIONS=detect_leaks=0 ./a.out")


@pytest.mark.skipif(not shutil.which("mvn"), reason="no Maven")
def test_maven(passes):
    passes("mvn --offline --version")


def test_git_knows_the_branches(passes):
    passes("git diff main --name-only | grep -x app.py")


def test_git_in_a_clone_that_borrows_its_objects(passes, repo, owner, tmp_path):
    git(tmp_path, "clone", "-q", "--shared", repo.root, "borrower")
    move_repository(owner, repo, str(tmp_path / "borrower"))
    passes("git log --stat")


def test_git_status_under_autocrlf(passes, repo):
    git(repo.root, "config", "core.autocrlf", "true")
    (repo.root / "README.md").unlink()
    git(repo.root, "checkout", "README.md")
    passes("test \"$(git status --porcelain)\" = ' M app.py'")


def test_set_up_with_certificates_of_ones_own(passes, repo, owner, tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_text("ours")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    save_environment(owner, repo, setup_command='grep ours "$SSL_CERT_FILE"')
    passes("true")


def test_a_bubblewrap_that_has_no_size_option(passes, tmp_path, monkeypatch):
    real, old = shutil.which("bwrap"), tmp_path / "bin/bwrap"
    old.parent.mkdir()
    old.write_text(
        f'#!/bin/sh\ncase " $* " in *" --help "*) {real} --help | grep -v -e --size; exit;;\n'
        f'*" --size "*) echo "Unknown option --size" >&2; exit 1;; esac\nexec {real} "$@"\n'
    )
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(old.parent), prepend=os.pathsep)
    passes("true")


def test_the_hint_for_ubuntu_is_whole():
    assert "apparmor-profiles" in sandbox.NAMESPACE_HINT and "extra-profiles" in sandbox.NAMESPACE_HINT
