"""Intake never guesses, and says why it refuses."""

from tests.executor.code.patch.samples import (
    BODY,
    FEE,
    HEAD,
    NEW,
    OLD,
    PATCH,
    TWICE,
    create,
    edit,
    refusal,
    rename,
    table,
)
from tests.executor.code.support import Link, Script

DOCK = {"dock.py": OLD}
HUNK = "@@ -1 +1 @@\n-x\n+y\n"
DELETE = "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"
REFUSED = {
    "AMBIGUOUS_CONTEXT": {
        "no line": ({"f": TWICE}, edit("@@\n" + FEE)),
        "wrong line": ({"f": TWICE}, edit("@@ -5,3 +5,3 @@\n" + FEE)),
        "order alone": ({"f": TWICE}, edit("@@\n-west:\n+south:\n@@\n" + FEE)),
        "nothing to go by": ({"f": "a\n"}, edit("@@\n+b\n")),
        "no context after a wrong line": (
            {"f": "a\nb\nc\n"},
            edit("@@ -1 +1 @@\n-b\n+B\n@@ -2,0 +3 @@\n+x\n"),
        ),
        "no context in a second section": (
            {"f": "a\nb\n"},
            edit("@@ -1 +1,2 @@\n a\n+z\n") + edit("@@ -2,0 +3 @@\n+x\n"),
        ),
    },
    "CONTEXT_NOT_FOUND": {
        "other code": ({"dock.py": "pass\n"}, PATCH),
        "no file": ({"src/dock.py": OLD}, PATCH),
        "one context line": ({"dock.py": OLD.replace("(hour):", "(h):")}, PATCH),
        "tabs": ({"dock.py": OLD.replace("    ", "\t")}, PATCH),
        "elision": (DOCK, HEAD + "@@\n import tides\n...\n-    base = 4\n+    base = 5\n"),
        "a removal of something else": ({"f": "a\nb\n"}, edit("@@ -1,2 +1 @@\n a\n-c\n")),
        "an edit past the counts": ({"f": "x\n"}, edit(HUNK + "\n-absent\n")),
        "a list inside the fence": (DOCK, f"```diff\n{PATCH}- absent\n```\n"),
        "a list-like removal of a real line": ({"f": "x\nz\n one\n"}, edit("@@\n-x\n+y\n\n- one\n")),
        "an addition wrapped by mail": ({"f": "x\nz\n"}, edit("@@ -1,2 +1,2 @@\n-x\n+a long\nline\n z\n")),
        "the same with no numbers": ({"f": "x\n"}, edit("@@\n-x\n+a long\nline\n")),
        "past the end": ({"f": "a\n"}, edit("@@ -7,0 +8 @@\n+x\n")),
        "delete of a file that grew": ({"f": "x\nmore\n"}, DELETE),
        "rename of nothing": ({}, rename("f", "g")),
    },
    "ALREADY_APPLIED": {
        "edit": ({"dock.py": NEW}, PATCH),
        "edit, crlf file": ({"dock.py": NEW.replace("\n", "\r\n")}, HEAD + "@@\n" + BODY),
        "append": ({"f": "a\nb\n"}, edit("@@ -1 +1,2 @@\n a\n+b\n")),
        "prepend": ({"f": "b\na\n"}, edit("@@ -1 +1,2 @@\n+b\n a\n")),
        "insertion": ({"f": "a\nb\nc\n"}, edit("@@ -1,2 +1,3 @@\n a\n+b\n c\n")),
        "insertion with no context": ({"f": "a\nb\nc\n"}, edit("@@ -1,0 +2 @@\n+b\n")),
        "removal": ({"f": "a\nc\n"}, edit("@@ -1,3 +1,2 @@\n a\n-b\n c\n")),
        "with a twin left": ({"f": TWICE.replace("9", "12", 1)}, edit("@@ -2,3 +2,3 @@\n" + FEE)),
        "with a twin under another heading": ({"f": TWICE.replace("9", "12", 1)}, edit("@@ east:\n" + FEE)),
        "in part": ({"f": "x\nZ\n"}, edit(HUNK + "@@ -2 +2 @@\n-z\n+Z\n")),
        "line endings": ({"f": "a\n"}, edit("@@ -1 +1 @@\n-a\r\n+a\n")),
        "final newline": ({"f": "a\n"}, edit("@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n")),
        "create": ({"f": "x\n"}, create("f")),
        "delete": ({}, DELETE),
        "rename": ({"g": "x"}, rename("f", "g")),
        "mode": ({"f": Script("x")}, "diff --git a/f b/f\nold mode 100644\nnew mode 100755\n"),
    },
    "FILE_ALREADY_EXISTS": {
        "create": ({"f": "other\n"}, create("f")),
        "rename": ({"f": "1", "g": "2"}, rename("f", "g")),
        "a folder": ({"f/g": ""}, create("f")),
        "below a file": ({"f": ""}, create("f/g")),
        "below a new file": ({}, create("f/g") + create("f")),
    },
    "PATH_ESCAPES_REPO": {
        "parent": ({}, create("d/../../f")),
        "absolute": ({}, "--- /dev/null\n+++ /elsewhere/f\n@@ -0,0 +1 @@\n+x\n"),
        "absolute after the prefix": ({}, create("/elsewhere/f")),
        "drive": ({}, "--- C:\\work\\f\n+++ C:\\work\\f\n" + HUNK),
        "in octal": ({}, '--- /dev/null\n+++ "b/\\056\\056/f"\n@@ -0,0 +1 @@\n+x\n'),
        "rename out": ({"f": ""}, rename("f", "../f")),
        "copy in": ({}, rename("../f", "f", "copy")),
        "linked folder": ({"l": Link("..")}, create("l/f")),
        "linked file": ({"f": Link("../g")}, edit(HUNK)),
        "new link": ({}, create("d/l", "../../f", "120000")),
        "through a new link": ({}, create("l", "..", "120000") + create("l/f")),
    },
    "PROTECTED_PATH": {
        **{
            name: ({}, create(name))
            for name in (".git/hooks/x", "d/.GIT/x", ".git./x", "GIT~1/x", ".g\u200cit/x", ".git")
        },
        **{
            name: ({}, create(name))
            for name in ("audit/executions.log", "audit/diffs/x", ".project/.lock", "audit")
        },
        "approvals": ({}, create("artifacts/_meta/approvals.json")),
        "no prefixes": ({}, "--- .git/config\n+++ .git/config\n" + HUNK),
        "rename": ({".project/.lock": ""}, rename(".project/.lock", "f")),
        "linked folder": ({"l": Link(".git")}, create("l/x")),
        "linked file": ({"f": Link(".git/config")}, edit(HUNK)),
        "new link": ({}, create("l", ".git", "120000")),
        "gitlink": ({}, create("lib", "Subproject commit 0123", "160000")),
        "in a submodule": ({".gitmodules": '[submodule "x"]\n\tpath = lib\n'}, create("lib/f")),
    },
    "BINARY_FILE": {
        "git's format": (
            {},
            "diff --git a/f b/f\nnew file mode 100644\nGIT binary patch\nliteral 1\nIcmZPo000310RR91\n",
        ),
        "diff's remark": (DOCK, PATCH + "Binary files old/f and new/f differ\n"),
        "new content": ({}, create("f", "a\0b")),
        "old content": ({"f": "x\n\0"}, edit(HUNK)),
        "rename": ({"f": "\0"}, rename("f", "g")),
    },
    "MALFORMED_PATCH": {
        "empty": ({}, " \n"),
        "a line that a careless pattern would choke on": ({}, "```" + " " * 50_000 + "a" * 50_000 + "`\n"),
        "a control character in a name": ({}, create("a\0b")),
        "prose": ({}, "I changed the base.\n- to 5\n"),
        "no file": (DOCK, "@@\n" + BODY),
        "no hunk": (DOCK, HEAD),
        "cut before the edit": (DOCK, PATCH[: PATCH.index("-    base")]),
        "cut before the addition": (DOCK, PATCH[: PATCH.index("+    base")]),
        "cut in the addition": (DOCK, PATCH[: PATCH.index("= 5")]),
        "cut in a new file": ({}, "--- /dev/null\n+++ b/f\n@@ -0,0 +1,3 @@\n+a\n+b"),
        "cut early in a new file": ({}, "--- /dev/null\n+++ b/f\n@@ -0,0 +1,40 @@\n+a\n+b\n"),
        "cut in a fence": ({}, "```diff\n--- /dev/null\n+++ b/f\n@@ -0,0 +1,3 @@\n+a\n+b\n"),
        "cut before a new file's lines": ({}, "--- /dev/null\n+++ b/f\n@@ -0,0 +1,2 @@\n"),
        "a new file's last lines without a plus": ({}, "--- /dev/null\n+++ b/f\n@@ -0,0 +1,3 @@\n+a\n\nb\n"),
        "the same in a fence": ({}, "```\n--- /dev/null\n+++ b/f\n@@\n+a\n\nb\n```\n"),
        "a new file named only in prose": (DOCK, f"```\n{PATCH}```\nAdd g:\n```\n@@ -0,0 +1 @@\n+x\n```\n"),
        "cut after a new file's index line": (
            {},
            "diff --git a/f b/f\nnew file mode 100644\nindex 0000000..587be6b\n",
        ),
        "cut envelope": ({}, "*** Begin Patch\n*** Add File: f\n+a\n"),
        "a new file's line without a plus": ({}, "--- /dev/null\n+++ b/f\n@@ -0,0 +1,3 @@\n+a\nb\n+c\n"),
        "additions or a list": (DOCK, PATCH + "\n+ Deeper now\n"),
        "edits after a fence in the hunk": ({"f": "x\n```\n"}, edit("@@\n-x\n+y\n```\n+z\n")),
        "a second fence with no header": (DOCK, f"```diff\n{PATCH}```\n\n```diff\n-import tides\n```\n"),
        "a fence that closes on an addition": ({"f": "x\n"}, b"```diff\n" + edit("@@\n-x\n+y```\n")),
        "a change of mode with no file": (DOCK, PATCH + "old mode 100644\nnew mode 100755\n"),
        "overlap": ({"f": "x\n"}, edit(HUNK + "@@ -1 +1 @@\n-x\n+z\n")),
        "headers disagree": ({"f": "x\n", "g": "x\n"}, b"diff --git a/g b/g\n" + edit(HUNK)),
        "two files": ({"f": "x\n", "g": "x\n"}, "--- f\n+++ g\n" + HUNK),
        "merge": ({"f": "x\n"}, edit("@@@ -1 -1 +1 @@@\n--x\n++y\n")),
        "escaped": (DOCK, PATCH.replace("\n", "\\n")),
        "not in the file's encoding": ({"f": b"\xe9\nx\n"}, edit("@@\n-x\n+海\n")),
        "too short to tell the encoding": ({"f": 'x="Да"\ny\n'.encode("cp1251")}, edit("@@\n-y\n+Нет\n")),
        "unknown encoding": ({"f": "море\nx\n".encode("cp1251")}, edit("@@\n-x\n+é\n")),
    },
}
CASES = {f"{code}: {name}": (code, *case) for code, cases in REFUSED.items() for name, case in cases.items()}


@table("code, before, patch", CASES)
def test_the_refusal_has_the_right_code(tmp_path, code, before, patch):
    error = refusal(tmp_path, before, patch)
    assert error.code == code, str(error)


def test_missing_context_names_the_file_the_hunk_and_the_line(tmp_path):
    patch = HEAD + "@@\n-import tides\n+import moon\n@@\n" + BODY
    message = str(refusal(tmp_path, {"dock.py": OLD.replace("= 4", "= 3")}, patch))
    assert "dock.py, hunk 2: it expects '    base = 4' where line 4 is '    base = 3'" in message


def test_ambiguous_context_lists_the_places(tmp_path):
    assert "f, hunk 1: its context matches in 2 places (lines 2, 6)" in str(
        refusal(tmp_path, {"f": TWICE}, edit("@@\n" + FEE))
    )
