"""Files as people really write them give the clean result, or a message that names the cause."""

import json

import pytest

from executor.code import limits
from executor.code.capabilities import CapabilityRegistry
from executor.code.comments import header_for
from executor.code.documents import load_document
from executor.code.errors import ExecutorCapabilityError, LimitExceededError, MalformedPatchError
from executor.code.paths import OVERRIDE_PATH
from executor.code.prepare import prepare_patch
from tests.support.repos import git, make_repository


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("languages: {python: {operations: {move-file: false}}}", "move-file. Did you mean move_file"),
        ("languages: {pyhton: {operations: {move_file: false}}}", "pyhton. Did you mean python"),
        ("languages: {python: {operations: {}, move_file: false}}", "indented under operations"),
    ],
)
def test_a_misspelt_override_is_named(tmp_path, override, cause):
    make_repository(tmp_path, {OVERRIDE_PATH: override})
    with pytest.raises(ExecutorCapabilityError, match=cause):
        CapabilityRegistry(tmp_path)


def test_a_no_break_space_after_a_key_is_a_space_and_inside_text_is_kept():
    text = "a:\xa01\nb:\n  -\xa0x\nc: |\n  key:\xa0kept\nd:\xa0y\xa0z\n"
    assert load_document(text.encode(), "f") == {"a": 1, "b": ["x"], "c": "key:\xa0kept\n", "d": "y\xa0z"}


def test_too_many_values_in_json_are_not_blamed_on_aliases():
    with pytest.raises(LimitExceededError) as caught:
        load_document(json.dumps([0] * (limits.MAX_VALUES + 1)).encode(), "f")
    assert "values in f" in str(caught.value) and "alias" not in str(caught.value)


def test_a_scaffold_keeps_joined_emoji_and_drops_what_reorders_text():
    family = "👩\u200d👩\u200d👧"
    assert header_for("a.py", f"For {family}\u202e!", "source") == f"# TODO (source): For {family} !\n"


@pytest.mark.parametrize("action", ["edit", "rename", "create", "mode"])
def test_a_name_that_ends_in_a_space(tmp_path, action):
    root = make_repository(tmp_path, {"notes ": "one\n", "notes": "another file\n"})
    if action == "rename":
        git(root, "mv", "notes ", "moved ")
    elif action == "mode":
        (root / "notes ").chmod(0o755)
    else:
        (root / ("notes " if action == "edit" else "new ")).write_text("two\n")
    git(root, "add", "-A")
    patch, wanted = git(root, "diff", "--cached"), git(root, "write-tree")
    git(root, "reset", "-q", "--hard")
    prepare_patch(root, patch.encode()).change.write_to(root)
    git(root, "add", "-A")
    assert git(root, "write-tree") == wanted


class TestAFileKeepsItsEncoding:
    SOURCE = "// 潮汐高度\nint depth = 1;\n// 港口名称\nint port = 2;\n"

    @pytest.fixture
    def root(self, tmp_path):
        return make_repository(tmp_path, {"tide.c": self.SOURCE.encode("gbk")})

    def test_context_and_new_text_are_converted(self, root):
        patch = "--- a/tide.c\n+++ b/tide.c\n@@ -1,2 +1,2 @@\n // 潮汐高度\n-int depth = 1;\n+// 20°C\n"
        change = prepare_patch(root, patch.encode()).change
        assert change.after["tide.c"].data.decode("gbk") == self.SOURCE.replace("int depth = 1;", "// 20°C")
        assert " // 港口名称\n" in change.diff_text

    def test_a_plain_ascii_file_takes_utf_8(self, tmp_path):
        root = make_repository(tmp_path, {"a.txt": "hello world\n" * 50 + "x\n"})
        change = prepare_patch(
            root, "--- a/a.txt\n+++ b/a.txt\n@@ -51 +51 @@\n-x\n+café 潮\n".encode()
        ).change
        assert change.after["a.txt"].data.endswith("café 潮\n".encode())

    def test_text_that_it_cannot_hold_is_refused(self, tmp_path):
        root = make_repository(tmp_path, {"a.txt": "Die Größe für Müller\nx\n".encode("cp1252")})
        with pytest.raises(MalformedPatchError, match="cannot hold '潮'"):
            prepare_patch(root, "--- a/a.txt\n+++ b/a.txt\n@@ -2 +2 @@\n-x\n+潮\n".encode())
