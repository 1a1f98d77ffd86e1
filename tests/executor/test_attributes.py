"""Merges, checkouts and new files follow `.gitattributes` as plain git does, and run no program."""

import random
import subprocess

import pytest

from executor.checks.clone import Clone
from executor.checks.workspace import Project, open_workspace
from executor.code import Change, CommitInfo, ConflictError, FileState
from executor.code.apply import apply_change
from executor.code.sources import Folder
from executor.code.worktree import tree_fingerprint
from executor.repositories import Remote, change_between, merge_change, merge_commit
from executor.repositories.checkouts import write_change
from tests.support.repos import git, make_repository
from tests.support.team import make_origin

RULES = (
    "merge=union", "merge=union", "-merge", "binary", "merge=unknown", "text", "text=auto", "eol=crlf",
    "text eol=lf", "-text", "ident", "export-ignore", "export-subst",
)  # fmt: skip
NAMES = ("a.txt", "b.log", "sub/c.txt", "sub/d.log", "sub/deep/e.txt")
WIDE = "*.ps1 text working-tree-encoding=UTF-16LE-BOM eol=crlf\n*.bat eol=crlf\n*.c ident\n"


def wide(text):
    return f"\ufeff{text}".encode("utf-16-le")


def files_in(root):
    paths = [
        path for path in root.rglob("*") if ".git" not in path.parts and (path.is_symlink() or path.is_file())
    ]
    return {str(path.relative_to(root)): Folder(root).read(str(path.relative_to(root))) for path in paths}


def remote_of(origin, tmp_path):
    remote = Remote(str(origin), tmp_path / "cache/clone.git", "main")
    remote.fetch()
    return remote


def random_rules(rng):
    return "".join(f"{rng.choice(['*.txt', '*.log', '*.*'])} {rng.choice(RULES)}\n" for _ in range(2))


def random_commit(rng, root):
    for _ in range(4):
        path = rng.choice([root / name for name in files_in(root) if ".git" not in name])
        action = rng.choice(["append"] * 4 + ["edit"] * 4 + ["rename", "mode", "link", "endings", "rules"])
        if action == "rename":
            path.rename(root / f"{rng.choice(['', 'sub/'])}moved{rng.randrange(99)}{path.suffix}")
        elif action == "link":
            (root / f"link{rng.randrange(9999)}.txt").symlink_to("a.txt")
        elif action == "rules":
            (root / rng.choice([".gitattributes", "sub/.gitattributes"])).write_text(random_rules(rng))
        elif path.is_symlink():
            path.unlink()
        elif action == "mode":
            path.chmod(0o755)
        elif action == "endings":
            path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
        else:
            lines = path.read_bytes().splitlines(keepends=True)
            lines.insert(
                len(lines) if action == "append" else rng.randrange(len(lines)), b"%f\n" % rng.random()
            )
            path.write_bytes(b"".join(lines))
    git(root, "add", "-A")
    git(root, "add", "--renormalize", ".")
    git(root, "commit", "-q", "--allow-empty", "-m", "Random")
    return git(root, "rev-parse", "HEAD").strip()


def merge_with_git(root, commit, *options):
    """Return the tree of an ordinary merge, or None if it conflicts."""
    git(root, "reset", "-q", "--hard")
    command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.invalid", "merge", "--no-commit"]
    done = subprocess.run([*command, *options, commit], cwd=root, capture_output=True)
    assert done.returncode == 0 or b"CONFLICT" in done.stdout, done.stderr
    return None if done.returncode else git(root, "write-tree").strip()


@pytest.mark.parametrize("seed", range(16))
def test_random_histories_merge_and_check_out_as_with_git(seed, tmp_path):
    rng = random.Random(seed)
    files = {name: "$Id$\n$Format:%H$\n" + "".join(f"{name} {n}\n" for n in range(20)) for name in NAMES}
    files |= {".gitattributes": random_rules(rng), "sub/.gitattributes": random_rules(rng)}
    work = make_repository(tmp_path / "work", files)
    base = git(work, "rev-parse", "HEAD").strip()
    git(work, "checkout", "-qb", "theirs")
    theirs = random_commit(rng, work)
    git(work, "checkout", "-qf", "main")
    ours = random_commit(rng, work)
    remote = remote_of(work, tmp_path)

    git(tmp_path, "clone", "-q", "--branch=theirs", work, "fresh")
    remote.copy(base, tmp_path / "copy")
    write_change(remote.root, base, change_between(remote.root, base, theirs), tmp_path / "copy")
    assert files_in(tmp_path / "copy") == files_in(tmp_path / "fresh")

    expected = merge_with_git(work, theirs)
    if not expected and git(work, "diff", base, ours, "--", "*.gitattributes"):
        expected = merge_with_git(work, theirs, "-Xrenormalize")
    try:
        merged = merge_commit(remote.root, theirs, ours, "main")
    except ConflictError:
        merged = None
    assert merged == expected


def test_a_change_from_before_a_renormalisation_still_merges(tmp_path):
    work = make_repository(tmp_path / "work", {"sub/a.txt": b"1\r\n2\r\n3\r\n"})
    git(work, "checkout", "-qb", "theirs")
    make_repository(work, {"sub/a.txt": b"1\r\n2\r\nthree\r\n"})
    git(work, "checkout", "-q", "main")
    make_repository(work, {"sub/.gitattributes": "* text=auto\n", "sub/a.txt": b"one\n2\n3\n"})
    remote = remote_of(work, tmp_path)
    tree = merge_commit(remote.root, remote.branches()["theirs"], "main", "main")
    assert git(remote.root, "show", f"{tree}:sub/a.txt") == "one\n2\nthree\n"


def test_attributes_run_no_program_that_this_machine_has_set_up(tmp_path, monkeypatch):
    work = make_repository(tmp_path / "work", {".gitattributes": "a filter=x merge=x eol=crlf\n", "a": "1\n"})
    git(work, "checkout", "-qb", "theirs")
    make_repository(work, {"a": "2\n"})
    git(work, "checkout", "-q", "main")
    remote = remote_of(make_repository(work, {"a": "3\n"}), tmp_path)
    run = f"touch {tmp_path}/ran"
    (tmp_path / "config").write_text(
        f'[merge "x"]\ndriver = {run}\n[filter "x"]\nsmudge = {run}\nclean = {run}\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    with pytest.raises(ConflictError):
        merge_commit(remote.root, remote.branches()["theirs"], "main", "main")
    with remote.checkout(remote.position().commit) as files:
        tree_fingerprint(files.root)
    remote.copy("main", tmp_path / "copy")
    assert (tmp_path / "copy/a").read_bytes() == b"3\r\n" and not (tmp_path / "ran").exists()


def test_an_agent_sees_checked_out_files_and_hands_in_stored_ones(tmp_path):
    files = {".gitattributes": WIDE, "a.ps1": wide("é\r\n"), "a.bat": "1\n", "b.bat": "1\n", "a.c": "$Id$\n"}
    remote = remote_of(make_origin(tmp_path, files), tmp_path)
    project = Project(
        remote.root, tmp_path / "store", allow_unsandboxed=True, remote=(remote, remote.position())
    )
    with open_workspace(project, None, log=print, cancelled=lambda: False) as space:
        clone, folder = Clone(project, space), space.folder
        assert space.run("git status --short", timeout=60, log=print, cancelled=lambda: False).stdout == ""
        assert ((folder / "a.ps1").read_bytes(), (folder / "a.bat").read_bytes()) == (wide("é\r\n"), b"1\r\n")
        edits = {"a.ps1": wide("è\r\n"), "a.bat": b"2\r\n", "b.bat": b"1\r\n", "plain.ps1": b"x\r\n"}
        for path, data in {**edits, "a.c": (folder / "a.c").read_bytes() + b"x\n"}.items():
            (folder / path).write_bytes(data)
        change = clone.change()
        stored = {"a.ps1": "è\n", "a.bat": "2\n", "a.c": "$Id$\nx\n", "plain.ps1": "x\n"}
        assert {path: state.data.decode() for path, state in change.after.items()} == stored
        clone.write(change)
        assert (folder / "plain.ps1").read_bytes() == wide("x\r\n") and clone.change() == change


def test_a_folder_merges_and_commits_by_its_attributes(tmp_path):
    rules = "news merge=union\nlock -merge\n*.c ident\n"
    root = make_repository(tmp_path / "folder", {".gitattributes": rules, "a.c": "$Id$\n"})

    def change(path, before, after):
        return Change.between({path: FileState(before)}, {path: FileState(after)})

    merged = merge_change(
        change("news", b"1\n", b"1\nb\n"), {"news": FileState(b"1\na\n")}, "main", Folder(root)
    )
    assert merged.after["news"].data == b"1\na\nb\n"
    with pytest.raises(ConflictError, match="lock"):
        merge_change(
            change("lock", b"1\n2\n3\n", b"1\n2\nc\n"),
            {"lock": FileState(b"a\n2\n3\n")},
            "main",
            Folder(root),
        )
    (root / "a.c").unlink()
    git(root, "checkout", "a.c")
    expanded = (root / "a.c").read_bytes()
    info = CommitInfo("Edit\n\nFixes: 12", ["Ada"])
    apply_change(root, change("a.c", expanded, expanded + b"x\n"), apply_id="one", commit=info)
    assert git(root, "show", "HEAD:a.c") == "$Id$\nx\n"
    assert git(root, "log", "-1", "--format=%(trailers:only)").split() == [
        "Fixes:",
        "12",
        "Approved-by:",
        "Ada",
    ]


def test_random_messages_keep_the_trailers_that_git_reads_in_them(tmp_path):
    rng = random.Random(0)
    lines = [
        "Signed-off-by: A",
        "Fixes: #1",
        "Link: x\n  folded",
        "Change-Id : I1",
        "Some words.",
        "",
        "",
        " ",
    ]

    def parsed(message):
        return git(tmp_path, "interpret-trailers", "--parse", input=message.encode()).splitlines()

    for _ in range(60):
        message = "Title\n\n" + "\n".join(rng.choices(lines, k=rng.randrange(7))) + "\n"
        assert parsed(CommitInfo(message, ["B"]).text()) == [
            *dict.fromkeys(parsed(message)),
            "Approved-by: B",
        ]
