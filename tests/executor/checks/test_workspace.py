"""A command sees the change on a copy, with the repository's dependencies, and can harm neither."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from executor.checks import workspace
from executor.checks.clone import Clone
from executor.checks.setup import Setup, SetupFailedError
from executor.checks.workspace import Project, open_workspace
from executor.code.errors import StaleChangeError
from executor.code.tree import Tree
from executor.code.worktree import tree_fingerprint
from executor.repositories.scratch import scratch_folder, sweep
from tests.support.repos import git, make_repository
from tests.support.sandbox import needs_sandbox

pytestmark = needs_sandbox
FILES = {"a.txt": "old\n", "src/b.txt": "b\n", "deps.lock": "1\n", ".gitignore": ".env\n.venv\ndeps\n"}
INSTALL = Setup("mkdir deps && cat deps.lock a.txt > deps/got && echo warm > ~/cache")


@pytest.fixture
def project(tmp_path):
    return Project(make_repository(tmp_path / "repo", FILES), tmp_path / "store")


def edit(project, files):
    tree = Tree(project.root)
    for path, text in files.items():
        tree.write(path, text.encode())
    return tree.change()


def output(project, command, change=None, **options):
    with open_workspace(project, change, **options) as space:
        return space.run(command, timeout=60, log=lambda line: None, cancelled=lambda: False).output


def test_the_copy_has_the_change_and_uncommitted_work_but_no_ignored_secrets(project):
    (project.root / "draft").write_text("draft\n")
    (project.root / ".env").write_text("secret\n")
    (project.root / "src/b.txt").unlink()
    command = f"cat a.txt draft .env src/b.txt {project.root}/.env 2>/dev/null"
    assert output(project, command, edit(project, {"a.txt": "new\n"})) == "new\ndraft\n"


def test_nothing_done_to_the_copy_lasts(project):
    before = tree_fingerprint(project.root)
    output(project, f"echo x >> a.txt; echo x > {project.root}/a.txt; rm -rf /git-objects/*; chmod 0 src")
    assert tree_fingerprint(project.root) == before
    git(project.root, "fsck")
    assert list((project.store / "scratch").iterdir()) == []


@pytest.mark.parametrize("overlay", [True, False])
def test_a_clone_names_what_was_written_among_the_set_ups_files(project, monkeypatch, overlay):
    if not overlay:
        monkeypatch.setattr(workspace, "can_overlay", lambda: False)
    project = replace(project, setup=Setup("mkdir deps other && touch deps/old deps/same other/same made"))
    command = "echo x | tee deps/old deps/new made; mkdir other/__pycache__; touch other/__pycache__/x"
    with open_workspace(project, None) as space:
        clone = Clone(project, space)
        assert (clone.change().paths, clone.left_out) == ([], {})
        assert clone.space.run(command, timeout=60, log=lambda line: None, cancelled=lambda: False).ok

        assert (clone.change().paths, sorted(clone.left_out)) == ([], ["deps", "made"])
        assert "deps/new, deps/old would not last" in clone.left_out["deps"]
    assert output(project, "cat deps/*") == ""
    assert list((project.store / "scratch").iterdir()) == []


def test_git_works_in_the_copy_and_knows_no_remote(project):
    git(project.root, "tag", "v1")
    git(project.root, "remote", "add", "origin", "https://user:password@example.invalid/repo")
    command = "git status --short; git describe --tags; git remote -v"
    assert output(project, command, edit(project, {"a.txt": "new\n"})) == " M a.txt\nv1\n"


def test_submodules_are_copied_and_linked_folders_are_not_followed(project, tmp_path):
    make_repository(project.root / "vendor", {"lib.txt": "lib\n"})
    (project.root / "src").rename(tmp_path / "outside")
    (project.root / "src").symlink_to(tmp_path / "outside")
    assert output(project, "cat vendor/lib.txt src/b.txt 2>/dev/null") == "lib\n"


def test_a_stale_change_is_not_tried(project):
    change = edit(project, {"a.txt": "new\n"})
    (project.root / "a.txt").write_text("moved on\n")
    with pytest.raises(StaleChangeError):
        output(project, "true", change)


@pytest.mark.parametrize("overlays", [True, False])
def test_set_up_runs_once_on_the_base_and_cannot_be_poisoned(project, monkeypatch, overlays):
    if not overlays:
        monkeypatch.setattr(workspace, "can_overlay", lambda: False)
    project, lines = replace(project, setup=INSTALL), []
    change = edit(project, {"a.txt": "new\n", "deps.lock": "2\n"})
    command = "cat deps/got ~/cache; echo poison | tee deps/got > ~/cache"
    for _ in range(2):
        assert output(project, command, change, log=lines.append) == "1\nold\nwarm\n"
    assert len(lines) == 1
    (project.root / "deps.lock").write_text("3\n")
    assert output(project, "cat deps/got") == "3\nold\n"


def test_checks_that_start_together_share_one_set_up(project):
    project, lines = replace(project, setup=INSTALL), []
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(lambda _: output(project, "cat ~/cache", log=lines.append), range(3)))
    assert (outputs, len(lines)) == (["warm\n"] * 3, 1)


def test_what_a_change_installs_is_kept_from_other_changes(project):
    project = replace(project, setup=INSTALL)
    change = edit(project, {"a.txt": "new\n"})
    assert output(project, "cat deps/got", change, set_up_change=True) == "1\nnew\n"
    assert output(project, "cat deps/got") == "1\nold\n"


def test_the_cache_never_hides_a_file_of_the_change(project):
    project = replace(project, setup=INSTALL)
    assert output(project, "cat deps/*", edit(project, {"deps/mine": "mine\n"})) == "1\nold\nmine\n"


def test_only_set_up_has_the_network(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f'{sys.executable} -c "import socket; socket.create_connection({server.getsockname()})"'
        assert "ConnectionRefusedError" in output(replace(project, setup=Setup(connect)), connect)


def test_a_failed_set_up_says_why(project):
    with pytest.raises(SetupFailedError, match=r"status 3\.\nno index"):
        output(replace(project, setup=Setup("echo no index; exit 3")), "true")


def test_an_editable_install_in_the_repositorys_environment_leads_to_the_copy(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    (next(project.root.glob(".venv/lib/*/site-packages")) / "own.pth").write_text(f"{project.root}/src\n")
    change = edit(project, {"src/shop.py": "print('proposed')\n"})
    assert output(project, "python -c 'import shop'", change) == "proposed\n"


def test_a_script_named_by_its_full_path_is_shown_and_its_neighbours_are_not(project, tmp_path):
    (tmp_path / "lint.sh").write_text(f"ls {tmp_path}")
    assert output(project, f"sh {tmp_path}/lint.sh") == "lint.sh\n"


def test_the_sweep_spares_folders_in_use(tmp_path):
    (tmp_path / "abandoned").mkdir()
    with scratch_folder(tmp_path) as folder:
        sweep(tmp_path, older_than=-1)
        assert list(tmp_path.iterdir()) == [folder]
