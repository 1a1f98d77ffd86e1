"""Which files a patch means, and what it does to them as wholes."""

from tests.executor.code.patch.samples import assert_result, create, edit, rename, table
from tests.executor.code.support import Link, Script

HUNK = "@@ -1 +1 @@\n-x\n+y\n"
ADD = "@@ -0,0 +1 @@\n+y\n"
EPOCH, TODAY = "\t1970-01-01 01:00:00.000000000 +0100", "\t2026-02-03 10:00:00.000000000 +0100"
NAMED = {
    "no prefixes": ("src/f", "--- src/f\n+++ src/f\n"),
    "dot slash": ("f", "--- ./f\n+++ ./f\n"),
    "mnemonic prefixes": ("f", "diff --git i/f w/f\n--- i/f\n+++ w/f\n"),
    "one prefix": ("f", "--- f\n+++ b/f\n"),
    "a real folder a": ("a/f", "--- a/a/f\n+++ b/a/f\n"),
    "a real folder a, no prefixes": ("a/f", "diff --git a/f a/f\n--- a/f\n+++ a/f\n"),
    "spaces": ("my b/a f", "diff --git a/my b/a f b/my b/a f\n--- a/my b/a f\t\n+++ b/my b/a f\t\n"),
    "spaces, no tab": ("a f", "--- a/a f\n+++ b/a f\n"),
    "date after a space": ("a f", "--- a f 2026-02-03 10:00:00\n+++ a f 2026-02-03 10:01:00\n"),
    "quoted": ('é"\t', '--- "a/\\303\\251\\"\\t"\n+++ "b/\\303\\251\\"\\t"\n'),
    "backslashes": ("src/f", "--- a\\src\\f\n+++ b\\src\\f\n"),
    "a backup": ("src/f", "--- src/f.orig\n+++ src/f\n"),
    "a new copy": ("src/f", "--- src/f\n+++ src/f.new\n"),
    "two folders": ("src/f", f"--- before/src/f{TODAY}\n+++ after/src/f{TODAY}\n"),
    "only the git line": ("f", "diff --git a/f b/f\n"),
}
WHOLE = {
    "create without prefixes": ({}, "--- /dev/null\n+++ src/new\n" + ADD, {"src/new": "y\n"}),
    "create in b without prefixes": (
        {"f": "x\n"},
        f"--- f\n+++ f\n{HUNK}--- /dev/null\n+++ b/n\n{ADD}",
        {"f": "y\n", "b/n": "y\n"},
    ),
    "create in a real folder a": ({"a/f": ""}, "--- /dev/null\n+++ a/n\n" + ADD, {"a/f": "", "a/n": "y\n"}),
    "create unannounced": ({}, edit(ADD), {"f": "y\n"}),
    "create with a lost plus": (
        {},
        "--- /dev/null\n+++ b/f\n@@ -0,0 +1,3 @@\n+a\n\n+b\n\n",
        {"f": "a\n\nb\n"},
    ),
    "create with too high a count": (
        {},
        "--- /dev/null\n+++ b/f\n@@ -0,0 +1,3 @@\n+a\n+b\n",
        {"f": "a\nb\n"},
    ),
    "create, then a list": ({}, create("f") + "\n- Added f\n", {"f": "x\n"}),
    "create, miscounted, then a list": (
        {},
        create("f").replace("+1 @@", "+1,3 @@") + "\n- Added f\n\nDone.\n",
        {"f": "x\n"},
    ),
    "create, then prose": ({}, "--- /dev/null\n+++ b/f\n@@\n+a\n\nDone:\n- Added f\n", {"f": "a\n"}),
    "create a script": ({}, create("run", mode="100755"), {"run": Script("x\n")}),
    "create an empty file with spaces": ({}, "diff --git a/a b b/a b\nnew file mode 100644\n", {"a b": ""}),
    "diff -N": (
        {"old": "x\n"},
        f"--- l/new{EPOCH}\n+++ r/new{TODAY}\n{ADD}--- l/old{TODAY}\n+++ r/old{EPOCH}\n@@ -1 +0,0 @@\n-x\n",
        {"new": "y\n"},
    ),
    "delete a crlf file": ({"d/f": "x\r\n"}, "--- a/d/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n", {}),
    "delete without lines": ({"f": "x\n"}, "diff --git a/f b/f\ndeleted file mode 100644\n", {}),
    "rename": ({"a b": Script("x")}, rename("a b", "c d/e"), {"c d/e": Script("x")}),
    "rename by the names alone": ({"f": "x\n"}, "--- a/f\n+++ b/g\n" + HUNK, {"g": "y\n"}),
    "swap": ({"f": "1", "g": "2"}, rename("f", "g") + rename("g", "f"), {"f": "2", "g": "1"}),
    "chain": ({"f": "1", "g": "2"}, rename("f", "g") + rename("g", "h"), {"g": "1", "h": "2"}),
    "two renames in turn": ({"f": "1"}, rename("f", "g") + rename("g", "h"), {"h": "1"}),
    "copy of an edited file": (
        {"f": "x\n"},
        edit(HUNK) + rename("f", "g", "copy").encode(),
        {"f": "y\n", "g": "x\n"},
    ),
    "mode": ({"f": "x"}, "diff --git a/f b/f\nold mode 100644\nnew mode 100755\n", {"f": Script("x")}),
    "an edit keeps the mode": (
        {"f": Script("x\n")},
        b"diff --git a/f b/f\nindex 1111111..2222222 100644\n" + edit(HUNK),
        {"f": Script("y\n")},
    ),
    "named twice": ({"f": "x\nz\n"}, edit(HUNK) + edit("@@ -2 +2 @@\n-z\n+Z\n"), {"f": "y\nZ\n"}),
    "file to folder": ({"f": "x"}, rename("f", "f/g"), {"f/g": "x"}),
    "folder to file": ({"f/g": "x"}, rename("f/g", "f"), {"f": "x"}),
    "create a link": ({}, create("l", "d/f", "120000"), {"l": Link("d/f")}),
    "retarget a link": ({"f": Link("x")}, edit(HUNK), {"f": Link("y")}),
    "edit through a link": ({"f": Link("d/g"), "d/g": "x\n"}, edit(HUNK), {"f": Link("d/g"), "d/g": "y\n"}),
    "a linked folder": ({"l": Link("d"), "d/f": "x\n"}, edit(HUNK, "l/f"), {"l": Link("d"), "d/f": "y\n"}),
}


@table("path, header", NAMED)
def test_the_right_file_is_found(tmp_path, path, header):
    decoy = {} if path == "f" else {"f": "x\n"}
    assert_result(tmp_path, {path: "x\n"} | decoy, header + HUNK, {path: "y\n"} | decoy)


@table("before, patch, after", WHOLE)
def test_the_tree_ends_as_meant(tmp_path, before, patch, after):
    assert_result(tmp_path, before, patch, after)


def test_an_absolute_path_into_the_repository_is_made_relative(tmp_path):
    assert_result(tmp_path, {"f": "x\n"}, f"--- {tmp_path}/f\n+++ {tmp_path}/f\n{HUNK}", {"f": "y\n"})
