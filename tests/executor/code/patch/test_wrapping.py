"""One edit, as it arrives through chats, mail, terminals and careless authors."""

import base64
import quopri
import textwrap

from tests.executor.code.patch.samples import (
    BODY,
    HEAD,
    HUNK,
    NEW,
    OLD,
    PATCH,
    assert_result,
    create,
    rename,
    table,
)

MAIL = "From 1f2e3d4c5b6a79881f2e3d4c5b6a79881f2e3d4c Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Dredge\n"
LIST = "- The base is deeper\n- Nothing else changed\n"
ENDS_IN_EDIT = "-    base = 4\n+    base = 5\n"
WRAPPED = {
    "counts too high": HEAD + "@@ -2,11 +2,14 @@\n" + BODY,
    "counts too low": HEAD + "@@ -2,1 +2,1 @@\n" + BODY,
    "counts end between the removal and the addition": HEAD + "@@ -2,3 +2,2 @@\n" + BODY,
    "wrong line": HEAD + "@@ -90,4 +90,4 @@\n" + BODY,
    "bare header": HEAD + "@@\n" + BODY,
    "dotted header": HEAD + "@@ ... @@\n" + BODY,
    "placeholder header": HEAD + "@@ -X,Y +X,Y @@\n" + BODY,
    "no header": HEAD + BODY,
    "trimmed": PATCH.strip(),
    "blank context stripped": PATCH.replace("\n \n", "\n\n"),
    "context without its space": HEAD
    + "@@ -3,3 +3,3 @@\ndef depth(hour):\n"
    + ENDS_IN_EDIT
    + "    return base + tides.at(hour)\n",
    "first context without its space": HEAD + "def depth(hour):\n" + ENDS_IN_EDIT,
    "trailing spaces": PATCH.replace("(hour):\n", "(hour):  \n"),
    "padding": HEAD + "@@\n" + BODY + " \n \n \n\n",
    "crlf": PATCH.replace("\n", "\r\n"),
    "crlf trimmed": PATCH.replace("\n", "\r\n").strip(),
    "crlf twice": PATCH.replace("\n", "\r\r\n"),
    "cr": PATCH.replace("\n", "\r"),
    "bom": "\ufeff" + PATCH,
    "powershell": PATCH.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": PATCH.encode("utf-16-be"),
    "colour": "".join(f"\x1b[1;32m{line}\x1b[m\n" for line in PATCH.splitlines()),
    "colour from tput": PATCH.replace("+    base = 5", "\x1b[38:5:2m+    base = 5\x1b(B\x1b[m"),
    "colour, indented": "".join(f"    \x1b[1m{line}\x1b[m\n" for line in PATCH.splitlines()),
    "only the new name": "+++ b/dock.py\n" + HUNK,
    "tags": f"<patch>\n{HEAD}@@\n{ENDS_IN_EDIT}</patch>\n",
    "fence": f"Try this:\n```diff\n{PATCH}```\n{LIST}",
    "tilde fence": f"~~~\n{PATCH}~~~\n",
    "unclosed fence": f"```diff\n{PATCH}",
    "other fences": f"```sh\ngit apply \\\n--check x\n```\n\n```\n{PATCH}```\n\n```yaml\n- a: 1\n```\n",
    "repeated": f"```diff\n{PATCH}```\nAgain:\n```diff\n{PATCH}```\n",
    "indented": "1. Change it:\n\n" + textwrap.indent(f"```diff\n{PATCH}```\n", "   ") + "\n2. Run it.\n",
    "indented but for the first line": textwrap.indent(PATCH, "    ").lstrip(),
    "quoted": "They wrote:\n" + "".join(f"> {line}".rstrip() + "\n" for line in PATCH.splitlines()),
    "a quoted older diff": "".join(f"> {line}\n" for line in create("old").splitlines()) + "\n" + PATCH,
    "list after a gap": f"{PATCH}\n{LIST}",
    "list at once": PATCH + LIST,
    "list after a bare hunk": f"{HEAD}@@\n{BODY}\n{LIST}",
    "list after prose": f"{HEAD}@@\n{ENDS_IN_EDIT}\nIn short:\n{LIST}+ And a plus\n",
    "list that the counts reach": f"{HEAD}@@ -2,7 +2,5 @@\n{BODY}\n{LIST}",
    "prose that the counts reach": f"{HEAD}@@ -2,6 +2,6 @@\n{BODY}\nThat is all.\n",
    "indented command after it": f"{PATCH}\n    pytest -q\n",
    "rule after it": f"{PATCH}\n---\nDone.\n",
    "mail": f"{MAIL}\n--force was needed\n---\n dock.py | 2 +-\n\n{PATCH}-- \n2.43.0\n\n",
    "mail with a bare hunk": f"{MAIL}\n{HEAD}@@\n{BODY}-- \n2.43.0\n",
    "quoted-printable": f"{MAIL}Content-Transfer-Encoding: quoted-printable\n\n".encode()
    + quopri.encodestring(PATCH.encode()),
    "base64 mail": f"{MAIL}Content-Transfer-Encoding: base64\n\n".encode()
    + base64.encodebytes(PATCH.encode()),
    "git show": f"commit 0123abcd\nAuthor: A <a@example.invalid>\n\n    - Dredge\n\n{PATCH}",
    "subversion": "Index: dock.py\n"
    + "=" * 67
    + "\n--- dock.py\t(revision 8)\n+++ dock.py\t(working copy)\n"
    + HUNK,
    "begin patch": f"*** Begin Patch\n*** Update File: dock.py\n{ENDS_IN_EDIT}*** End Patch\n",
}


@table("patch", WRAPPED)
def test_the_edit_is_recovered_and_the_repair_is_listed(tmp_path, patch):
    assert assert_result(tmp_path, {"dock.py": OLD}, patch, {"dock.py": NEW}).repairs


@table("patch", {"git": PATCH, "plain": HEAD + HUNK, "blank lines after it": PATCH + "\n\n"})
def test_a_sound_patch_needs_no_repair(tmp_path, patch):
    assert assert_result(tmp_path, {"dock.py": OLD}, patch, {"dock.py": NEW}).repairs == []


def test_every_fence_of_a_reply_counts(tmp_path):
    indented = textwrap.indent(f"```diff\n{create('two')}```\n", "  ")
    reply = f"First:\n```diff\n{PATCH}```\n- then\n```\n{create('one')}```\n- and\n{indented}"
    assert_result(tmp_path, {"dock.py": OLD}, reply, {"dock.py": NEW, "one": "x\n", "two": "x\n"})


MOVE = rename("log", "book")
JOINED = {
    "indented, with prose between": f"Do:\n\n{textwrap.indent(PATCH, '    ')}\nAnd:\n\n"
    + textwrap.indent(MOVE, "    "),
    "quoted, with prose between": f"{textwrap.indent(PATCH, '> ')}\nAnd:\n{textwrap.indent(MOVE, '> ')}",
    "only the second indented": f"{PATCH}\n{textwrap.indent(MOVE, '  ')}",
    "each with a byte order mark": f"\ufeff{PATCH}\ufeff{MOVE}",
    "the second without its first line": PATCH + "rename from log\nrename to book\n",
    "prefixes on the rename lines": PATCH + "diff --git a/log b/book\nrename from a/log\nrename to b/book\n",
}


@table("patch", JOINED)
def test_a_later_diff_is_never_taken_for_prose(tmp_path, patch):
    assert_result(tmp_path, {"dock.py": OLD, "log": "x\n"}, patch, {"dock.py": NEW, "book": "x\n"})


NEW_NAMES = {
    'b/"a b"': "a b",
    "'b/a b'": "a b",
    "b/th\\303\\251": "thé",
    "b/src\\new": "src/new",
    "b/dev\\x2da.mount": "dev\\x2da.mount",
    "b/new (new file)": "new",
}


@table("written, name", {written: (written, name) for written, name in NEW_NAMES.items()})
def test_a_second_file_gets_its_name_from_a_careless_line(tmp_path, written, name):
    label = "" if written.startswith("b/") else "--- /dev/null\n"
    patch = f"{PATCH}{label}+++ {written}\n@@ -0,0 +1 @@\n+x\n"
    assert_result(tmp_path, {"dock.py": OLD, "src/f": ""}, patch, {"dock.py": NEW, "src/f": "", name: "x\n"})


def test_a_series_is_applied_in_order(tmp_path):
    deeper = PATCH.replace("= 5", "= 6").replace("= 4", "= 5")
    series = "".join(f"{MAIL}\n{patch}-- \n2.43.0\n\n" for patch in (PATCH, deeper, create("log")))
    assert_result(tmp_path, {"dock.py": OLD}, series, {"dock.py": OLD.replace("= 4", "= 6"), "log": "x\n"})


def test_the_begin_patch_format_adds_moves_and_deletes(tmp_path):
    patch = (
        "*** Begin Patch\n*** Add File: b/new\n+one\n+two\n*** Delete File: gone\n"
        f"*** Update File: dock.py\n*** Move to: quay.py\n@@\n{BODY}"
        "*** Update File: tail\n@@\n x\n+y\n*** End of File\n*** End Patch"
    )
    before = {"dock.py": OLD, "gone": "x\n", "tail": "x\nx\n"}
    assert_result(tmp_path, before, patch, {"quay.py": NEW, "b/new": "one\ntwo\n", "tail": "x\nx\ny\n"})
