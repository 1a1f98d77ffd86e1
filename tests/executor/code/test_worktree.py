import pytest

from executor.code import errors
from executor.code.git import find_root
from executor.code.tree import Tree
from executor.code.worktree import change_from_worktree, tree_fingerprint
from tests.executor.code.support import Script, change_of, repository, snapshot, states, write
from tests.support.repos import git

FILES = {".gitignore": "*.log\n", "d/a": "a\n", "b": Script("b\n")}


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path, FILES)


def test_the_overlay_sees_its_own_edits_and_writes_nothing(root):
    write(root, {"new": "n", "x.log": ""})
    tree = Tree(root)
    tree.move("b", "c")
    tree.move("./c", "e")
    tree.write("e", b"e\n")
    tree.delete("d/a")
    assert tree.paths() == [".gitignore", "e", "new"]
    assert tree.change() == change_of({"b": Script("b\n"), "d/a": "a\n"}, {"e": Script("e\n")}, {"e": "b"})
    assert snapshot(root) == states(FILES | {"new": "n", "x.log": ""})


def test_the_overlay_refuses_impossible_moves(root):
    with pytest.raises(errors.FileNotFoundError):
        Tree(root).move("absent", "c")
    with pytest.raises(errors.FileAlreadyExistsError):
        Tree(root).move("b", "d/a")


def test_the_fingerprint_follows_contents_and_nothing_else(root):
    first = tree_fingerprint(root)
    write(root, {"x.log": "ignored", "audit/executions.log": "ours"})
    assert tree_fingerprint(root) == first
    write(root, {"d/a": "changed\n", "new": ""})
    (root / "b").unlink()
    second = tree_fingerprint(root)
    git(root, "add", "-A")
    assert first != second == tree_fingerprint(root)


def test_a_checkout_gives_all_its_changes_and_keeps_its_index(root):
    git(write(root, {"committed": "c"}), "add", "-A")
    git(root, "commit", "-q", "-m", "More")
    write(root, {"d/a": "changed\n", "new": "n", "x.log": "", ".gitignore": "*.log\n"})
    (root / "b").rename(root / "moved")
    index = (root / ".git/index").read_bytes()
    before, after = {"d/a": "a\n", "b": FILES["b"]}, {"d/a": "changed\n", "new": "n", "moved": FILES["b"]}
    assert change_from_worktree(root / "d") == change_of(before, after, {"moved": "b"})
    assert change_from_worktree(root, "HEAD~1") == change_of(
        before, after | {"committed": "c"}, {"moved": "b"}
    )
    assert (root / ".git/index").read_bytes() == index
    with pytest.raises(errors.GitApplyError, match="no commit called nowhere"):
        change_from_worktree(root, "nowhere")


def test_a_checkout_with_converted_endings_or_no_commit(root):
    git(root, "config", "core.autocrlf", "true")
    write(root, {"d/a": "a\r\nb\r\n"})
    assert change_from_worktree(root) == change_of({"d/a": "a\r\n"}, {"d/a": "a\r\nb\r\n"})
    fresh = write(repository(root / "fresh", {}), {"f": "x"})
    assert change_from_worktree(fresh) == change_of({}, {"f": "x"})


def test_a_missing_folder_is_not_a_repository(root):
    with pytest.raises(errors.NotARepositoryError):
        find_root(root / "absent")
