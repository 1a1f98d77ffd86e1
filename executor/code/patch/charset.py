"""Brings a patch's lines into the encoding of the file that they are for."""

import codecs
import re
from collections.abc import Callable
from dataclasses import replace

from executor.code.errors import MalformedPatchError
from executor.code.patch.model import Hunk, Report
from executor.text import decode_windows, encode_windows, is_utf8

_DECLARED = re.compile(rb"""\A(?:.*\n)?(?:[ \t]*#|<\?xml).{0,200}?coding[:=][ \t]*["']?([\w.-]+)""")
# Western text has its accents one or two at a time. Longer runs are another script.
_NOT_WESTERN = re.compile(rb"[\xc0-\xff]{4}|(?:[\x81-\x9f][\x40-\xfc]){3}")


def in_encoding_of(data: bytes, hunks: list[Hunk], path: str, report: Report) -> list[Hunk]:
    """`hunks`, converted if they are in another encoding than `data`."""
    old = [line for hunk in hunks for line in hunk.readings[0].old if not line.isascii()]
    new = [line for hunk in hunks for line in hunk.readings[0].new if not line.isascii()]
    if not (old or new) or (old and old[0].rstrip() in data):
        return hunks  # if its old lines are in the file's encoding, its new ones are meant as they are
    declared = _declared_encoding(data)
    file_is_utf8 = is_utf8(data) and not (declared and data.isascii())
    if is_utf8(b"".join(old + new)):
        if file_is_utf8:
            return hunks
        report.repair(f"{path}: converted the patch to the file's encoding, {declared or 'Windows-1252'}.")
        if not declared and _NOT_WESTERN.search(data):
            raise MalformedPatchError(
                f"{path} is in an unknown encoding. Send the patch in the file's encoding."
            )
        return _converted(hunks, lambda line: _encode(line.decode(errors="replace"), declared, path))
    if file_is_utf8 and not data.isascii():
        report.repair(f"{path}: converted the patch's lines from Windows-1252 to the file's encoding, UTF-8.")
        return _converted(hunks, lambda line: line if is_utf8(line) else decode_windows(line).encode())
    return hunks


def _declared_encoding(data: bytes) -> str | None:
    """The encoding, other than a Unicode one, that a Python or XML file says it has."""
    found = _DECLARED.match(data[:1000])
    try:
        name = codecs.lookup(found[1].decode()).name if found else "utf-8"
        return name if not name.startswith(("utf", "ascii")) and "+ a\n".encode(name) == b"+ a\n" else None
    except (LookupError, ValueError):
        return None


def _encode(line: str, encoding: str | None, path: str) -> bytes:
    try:
        return line.encode(encoding) if encoding else encode_windows(line)
    except UnicodeEncodeError as error:
        raise MalformedPatchError(
            f"{path} is in {encoding or 'Windows-1252'}, which cannot hold {line[error.start]!r}. "
            "Leave that character out, or convert the file to UTF-8 first."
        ) from error


def _converted(hunks: list[Hunk], convert: Callable[[bytes], bytes]) -> list[Hunk]:
    return [
        replace(hunk, readings=[replace(each, lines=[*map(convert, each.lines)]) for each in hunk.readings])
        for hunk in hunks
    ]
