"""Where hunks land, and what becomes of line endings and encodings."""

from executor.code.git import blob_id
from tests.executor.code.patch.samples import FEE, TWICE, assert_result, edit, table

NO_NEWLINE = "\\ No newline at end of file\n"
SWAP = "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n"
WEST = TWICE[:-20] + TWICE[-20:].replace("9", "12")
PLACED = {
    "an exact line picks among repeats": (TWICE, "@@ -6,3 +6,3 @@\n" + FEE, WEST),
    "a heading picks among repeats": (TWICE, "@@ west:\n" + FEE, WEST),
    "an earlier hunk shows the offset": (
        "#\n#\n" + TWICE,
        "@@ -1 +1 @@\n-east:\n+north:\n@@ -6,3 +6,3 @@\n" + FEE,
        "#\n#\n" + WEST.replace("east", "north"),
    ),
    "blank context picks among repeats": ("a\nb\na\n\n", "@@\n-a\n+A\n \n", "a\nb\nA\n\n"),
    "no context": ("a\nb\nc\n", "@@ -1,0 +2 @@\n+x\n@@ -3 +3,0 @@\n-c\n", "a\nx\nb\n"),
    "no context at the top": ("a\n", "@@ -0,0 +1 @@\n+x\n", "x\na\n"),
    "no trailing context mid-file": ("a\nb\nc\n", "@@ -1,1 +1,2 @@\n a\n+x\n", "a\nx\nb\nc\n"),
    "out of order": ("a\nb\nc\nd\n", "@@ -4 +4 @@\n-d\n+D\n@@ -1 +1,2 @@\n-a\n+A\n+A\n", "A\nA\nb\nc\nD\n"),
    "shared context": ("a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c\n+C\n", "A\nb\nC\n"),
    "an edit past the counts": ("a\nb\nc\n", "@@ -1,2 +1,2 @@\n-a\n+A\n b\n-c\n+C\n", "A\nb\nC\n"),
    "an edit past the counts and a gap": ("a\n\nc\n", "@@ -1 +1 @@\n-a\n+A\n\n-c\n+C\n", "A\n\nC\n"),
    "a removal that looks like a list": ("a\n\n one\n", "@@\n-a\n+A\n\n- one\n", "A\n\n"),
    "an addition that looks like a list": ("a\n", "@@ -1 +1 @@\n-a\n+A\n+ one\n", "A\n one\n"),
    "counts too high at the end of the file": ("a\nb\n", "@@ -1,3 +1,5 @@\n a\n b\n+c\n", "a\nb\nc\n"),
    "counts far past the end of the file": ("a\nb\n", "@@ -1,7 +1,8 @@\n a\n-b\n+B\n", "a\nB\n"),
    "counts met by a gap after the diff": ("a\nb\n", "@@ -1,2 +1,2 @@\n-a\n+A\n\n", "A\nb\n"),
    "the same before a list": ("a\nb\n", "@@ -1,2 +1,2 @@\n-a\n+A\n\n- Done\n", "A\nb\n"),
    "blank context trimmed off": ("a\n\n\nb\n", "@@ -1,3 +1,3 @@\n-a\n+A", "A\n\n\nb\n"),
    "lines that look like a header": (
        "-- a b\nx\n",
        "@@ -1,2 +1,2 @@\n--- a b\n+++ c d\n x\n",
        "++ c d\nx\n",
    ),
    "the same before another hunk": (
        "-- a\nx\n",
        "@@ -1 +1 @@\n--- a\n+++ b\n@@ -2 +2 @@\n-x\n+y\n",
        "++ b\ny\n",
    ),
    "the same with no numbers": ("-- old note\nx\n", "@@\n--- old note\n+++ new\n x\n", "++ new\nx\n"),
    "a line that looks like a signature": ("a\n- \n", "@@ -1,2 +1 @@\n a\n-- \n", "a\n"),
    "a blank addition without its plus": ("a\n\nb\n", "@@ -1 +1,4 @@\n a\n+x\n\n+y\n", "a\nx\n\ny\n\nb\n"),
    "the same with a bare header": ("a\nb\n", "@@\n a\n+x\n\n+y\n b\n", "a\nx\n\ny\nb\n"),
    "blank context between additions": ("a\n\nb\n", "@@ -1,2 +1,4 @@\n a\n+x\n\n+y\n", "a\nx\n\ny\nb\n"),
    "a signature that the counts reach": ("a\n", "@@ -1,2 +1 @@\n-a\n+A\n-- \n2.43.0\n", "A\n"),
    "a rule": ("a\n---\nb\n", "@@\n a\n----\n b\n", "a\nb\n"),
    "fences": (
        "```\na\n```\n",
        "@@ -1,3 +1,5 @@\n ```\n a\n ```\n+```sh\n+```\n",
        "```\na\n```\n```sh\n```\n",
    ),
    "a diff in the file": (
        "--- a/x\n+++ b/x\n@@\n",
        "@@\n --- a/x\n +++ b/x\n @@\n++y\n",
        "--- a/x\n+++ b/x\n@@\n+y\n",
    ),
    "odd separators": (
        "a\x0cb\n\u2028c\rd\n",
        "@@ -1,2 +1,2 @@\n a\x0cb\n-\u2028c\rd\n+\x85e\rf\n",
        "a\x0cb\n\x85e\rf\n",
    ),
    "colour codes as content": ("a\n", "@@ -1 +1 @@\n-a\n+\x1b[31m+a\n", "\x1b[31m+a\n"),
    "emptied": ("a\n", "@@ -1 +0,0 @@\n-a\n", ""),
    "filled": ("", "@@\n+a\n", "a\n"),
    "context keeps its trailing spaces": ("a  \nb\nc\t\n", SWAP, "a  \nB\nc\t\n"),
}
ENDINGS = {
    "lf patch, crlf file": ("a\r\nb\r\nc\r\n", SWAP, "a\r\nB\r\nc\r\n"),
    "crlf patch, crlf file": ("a\r\nb\r\nc\r\n", SWAP.replace("\n", "\r\n"), "a\r\nB\r\nc\r\n"),
    "crlf lines, lf file": ("a\nb\n", "@@ -1,2 +1,2 @@\n a\r\n-b\r\n+B\r\n", "a\nB\n"),
    "mixed file": ("a\nb\r\nc\n", SWAP, "a\nB\r\nc\n"),
    "copied context, own additions": ("a\r\nb\r\n", "@@\n a\r\n+x\n b\r\n", "a\r\nx\r\nb\r\n"),
    "meant, with a bare header": ("a\r\n", "@@\n-a\r\n+a\n", "a\n"),
    "marker escaped twice": ("a\n", f"@@ -1 +1 @@\n-a\n+b\n\\{NO_NEWLINE}", "b"),
    "meant: to lf": ("a\r\nb\r\n", "@@ -1,2 +1,2 @@\n-a\r\n-b\r\n+a\n+b\n", "a\nb\n"),
    "meant: to crlf": ("a\n", "@@ -1 +1 @@\n-a\n+a\r\n", "a\r\n"),
    "no context, crlf file": ("a\r\nb\r\n", "@@ -1,0 +2 @@\n+x\n", "a\r\nx\r\nb\r\n"),
    "trimmed, crlf file": ("a\r\nb\r\n", "@@ -1,2 +1,2 @@\n a\r\n-b\r\n+B", "a\r\nB\r\n"),
    "marker left out": ("a\nb", "@@ -1,2 +1,2 @@\n a\n-b\n+B\n", "a\nB"),
    "marker left out, appending": ("a\r\nb", "@@\n a\n b\n+c\n", "a\r\nb\r\nc"),
    "marker left out, removing": ("a\r\nb", "@@\n a\n-b\n", "a"),
    "marker made up": ("a\nb\n", f"@@\n a\n-b\n{NO_NEWLINE}+B\n{NO_NEWLINE}", "a\nB\n"),
    "marker on context": ("a\nb", f"@@ -1,2 +1,2 @@\n-a\n+A\n b\n{NO_NEWLINE}", "A\nb"),
    "marker in another language": ("a", "@@ -1 +1 @@\n-a\n\\ Pas de fin de ligne\n+a\n", "a\n"),
    "newline removed, wrong line": ("a\nb\n", f"@@ -1 +2 @@\n-b\n+b\n{NO_NEWLINE}", "a\nb"),
    "newline removed": ("a\n", f"@@ -1 +1 @@\n-a\n+a\n{NO_NEWLINE}", "a"),
    "lf patch, crlf file, no newline": (
        "a\r\nb",
        f"@@\n a\n-b\n{NO_NEWLINE}+B\n+C\n{NO_NEWLINE}",
        "a\r\nB\r\nC",
    ),
}
ENCODINGS = {
    "bom kept": ("\ufeffa\nb\n", "@@ -1,2 +1,2 @@\n-a\n+A\n b\n", "\ufeffA\nb\n"),
    "bom stays first": ("\ufeffa\n", "@@ -1 +1,2 @@\n+x\n a\n", "\ufeffx\na\n"),
    "bom as context": ("\ufeffa\nb\n", "@@ -1,2 +1,2 @@\n \ufeffa\n-b\n+B\n", "\ufeffa\nB\n"),
    "bom removed on purpose": ("\ufeffa\n", "@@ -1 +1 @@\n-\ufeffa\n+a\n", "a\n"),
    "bom added on purpose": ("a\n", "@@ -1 +1 @@\n-a\n+\ufeffa\n", "\ufeffa\n"),
    "utf-8 patch, latin file": (b"caf\xe9\nb\n", "@@\n café\n-b\n+5 €\n", b"caf\xe9\n5 \x80\n"),
    "the same with plain context": (b"\xe9\nb\n", "@@ -2 +2 @@\n-b\n+è\n", b"\xe9\n\xe8\n"),
    "latin patch, utf-8 file": ("café\nb\n", b"@@\n caf\xe9\n-b\n+th\xe9\n", "café\nthé\n"),
    "latin both": (b"caf\xe9\n", b"@@ -1 +1 @@\n-caf\xe9\n+th\xe9\n", b"th\xe9\n"),
    "converted on purpose": (b"caf\xe9\n", b"@@ -1 +1 @@\n-caf\xe9\n+caf\xc3\xa9\n", "café\n"),
    "declared": (
        "# coding: koi8-r\nморе\n".encode("koi8-r"),
        "@@\n-море\n+порт\n",
        "# coding: koi8-r\nпорт\n".encode("koi8-r"),
    ),
}


@table("before, hunks, after", PLACED | ENDINGS | ENCODINGS)
def test_the_file_ends_as_meant(tmp_path, before, hunks, after):
    assert_result(tmp_path, {"f": before}, edit(hunks), {"f": after})


def test_a_change_of_line_endings_is_not_a_repair(tmp_path):
    before, hunks, after = ENDINGS["meant: to lf"]
    assert assert_result(tmp_path, {"f": before}, edit(hunks), {"f": after}).repairs == []


def test_the_hash_on_the_index_line_allows_a_deliberate_duplicate(tmp_path):
    old_id = blob_id(b"a\nb\n", "sha1")[:7]
    patch = f"diff --git a/f b/f\nindex {old_id}..1234567 100644\n".encode() + edit("@@ -1 +1,2 @@\n a\n+b\n")
    assert_result(tmp_path, {"f": "a\nb\n"}, patch, {"f": "a\nb\nb\n"})


def test_counts_that_reach_into_the_next_header_do_not_swallow_it(tmp_path):
    patch = edit("@@ -1,2 +1,2 @@\n-a\n+A\n") + edit("@@ -1 +1 @@\n-b\n+B\n", "g")
    assert_result(tmp_path, {"f": "a\n", "g": "b\n"}, patch, {"f": "A\n", "g": "B\n"})
