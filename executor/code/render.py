"""Writes one file's change in git's diff format."""

import base64
import io
import os
import re
import string
import zlib
from collections.abc import Iterator

from executor.code.files import SUBMODULE, FileState
from executor.code.git import blob_id
from executor.code.linediff import Edit, find_edits, split_lines

_CONTEXT = 3
#: A line of a binary patch starts with the letter for its number of bytes.
_LENGTHS = (string.ascii_uppercase + string.ascii_lowercase).encode()
_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f\x7f"\\]')
_ESCAPES = {b"\t": rb"\t", b"\n": rb"\n", b'"': rb"\"", b"\\": rb"\\"}


def render_header(
    old_path: str | None, new_path: str | None, before: FileState | None, after: FileState | None
) -> bytes:
    """The lines before the first hunk."""
    old, new = old_path or new_path or "", new_path or old_path or ""
    lines = [b"diff --git %s %s" % (_quote(f"a/{old}"), _quote(f"b/{new}"))]
    if before and after and before.mode != after.mode:
        lines += [b"old mode %o" % before.mode, b"new mode %o" % after.mode]
    elif after and not before:
        lines.append(b"new file mode %o" % after.mode)
    elif before and not after:
        lines.append(b"deleted file mode %o" % before.mode)
    if old != new:
        lines += [b"rename from " + _quote(old), b"rename to " + _quote(new)]
    if (before.data if before else b"") != (after.data if after else b""):
        lines += [b"--- " + _label("a/", old_path), b"+++ " + _label("b/", new_path)]
    return b"\n".join(lines) + b"\n"


def shown_as(state: FileState | None) -> bytes:
    """Return the text that a diff shows for one side of a file."""
    if state and state.mode == SUBMODULE:
        return b"Subproject commit %s\n" % state.data
    return state.data if state else b""


def render_binary(
    old_path: str | None, new_path: str | None, before: FileState | None, after: FileState | None
) -> bytes:
    """A binary file's whole part of the diff, in the form that `git apply` takes."""
    header, labelled, _ = render_header(old_path, new_path, before, after).partition(b"\n--- ")
    if not labelled:
        return header
    old, new = (blob_id(state.data, "sha1") if state else "0" * 40 for state in (before, after))
    packed = zlib.compress(shown_as(after))
    patch = bytearray(
        header + f"\nindex {old}..{new}\nGIT binary patch\nliteral {len(shown_as(after))}\n".encode()
    )
    for chunk in (packed[start : start + 52] for start in range(0, len(packed), 52)):
        patch += _LENGTHS[len(chunk) - 1 : len(chunk)] + base64.b85encode(chunk, pad=True) + b"\n"
    patch += b"\n"
    return bytes(patch)


def render_binary_notice(
    old_path: str | None, new_path: str | None, before: FileState | None, after: FileState | None
) -> bytes:
    """Render a binary file's part of the diff for people, as "Binary files … differ"."""
    header, labelled, _ = render_header(old_path, new_path, before, after).partition(b"\n--- ")
    names = (_label("a/", old_path).rstrip(b"\t"), _label("b/", new_path).rstrip(b"\t"))
    return header + (b"\nBinary files %s and %s differ\n" % names if labelled else b"")


def render_hunks(before: bytes, after: bytes) -> bytes:
    """Return the hunks that turn `before` into `after`."""
    old, new = split_lines(before), split_lines(after)
    hunks = io.BytesIO()
    for edits in hunks_of(old, new):
        lead, trail = min(_CONTEXT, edits[0].old_start), min(_CONTEXT, len(old) - edits[-1].old_end)
        at, end = edits[0].old_start - lead, edits[-1].old_end + trail
        new_range = _range(edits[0].new_start - lead, edits[-1].new_end + trail)
        hunks.write(b"@@ -%s +%s @@\n" % (_range(at, end), new_range))
        for edit in edits:
            hunks.writelines(_mark(b" ", old[at : edit.old_start]))
            hunks.writelines(_mark(b"-", old[edit.old_start : edit.old_end]))
            hunks.writelines(_mark(b"+", new[edit.new_start : edit.new_end]))
            at = edit.old_end
        hunks.writelines(_mark(b" ", old[at:end]))
    return hunks.getvalue()


def hunks_of(old: list[bytes], new: list[bytes]) -> list[list[Edit]]:
    """The edits of each hunk that `render_hunks` gives."""
    return list(_group(find_edits(old, new)))


def _group(edits: list[Edit]) -> Iterator[list[Edit]]:
    """Group edits into hunks. Edits whose context lines would touch share one."""
    group: list[Edit] = []
    for edit in edits:
        if group and edit.old_start - group[-1].old_end > 2 * _CONTEXT:
            yield group
            group = []
        group.append(edit)
    if group:
        yield group


def _mark(sign: bytes, lines: list[bytes]) -> Iterator[bytes]:
    yield from (sign + line for line in lines)
    if lines and not lines[-1].endswith(b"\n"):
        yield b"\n\\ No newline at end of file\n"


def _range(start: int, end: int) -> bytes:
    if end - start == 1:
        return b"%d" % end
    return b"%d,%d" % (start + 1 if end > start else start, end - start)


def _label(prefix: str, path: str | None) -> bytes:
    if path is None:
        return b"/dev/null"
    return _quote(prefix + path) + (b"\t" if " " in path else b"")


def _quote(path: str) -> bytes:
    raw = os.fsencode(path)
    escaped = _NEEDS_QUOTING.sub(lambda found: _ESCAPES.get(found[0], b"\\%03o" % found[0][0]), raw)
    return raw if escaped == raw else b'"%s"' % escaped
