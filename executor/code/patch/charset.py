"""Brings a patch's lines into the encoding of the file that they are for."""

import codecs
import re
from collections.abc import Callable
from dataclasses import replace

from executor.code.errors import MalformedPatchError
from executor.code.patch.model import Hunk, Report
from executor.text import ENCODINGS, encoding_of, is_utf8

_DECLARED = re.compile(rb"""\A(?:.*\n)?(?:[ \t]*#|<\?xml).{0,200}?coding[:=][ \t]*["']?([\w.-]+)""")

_LEGACY = [encoding for encoding in ENCODINGS if not encoding.startswith("utf")]


def in_encoding_of(data: bytes, hunks: list[Hunk], path: str, report: Report) -> list[Hunk]:
    """`hunks`, converted if they are in another encoding than `data`."""
    old = [line for hunk in hunks for line in hunk.readings[0].old if not line.isascii()]
    new = [line for hunk in hunks for line in hunk.readings[0].new if not line.isascii()]
    if not (old or new) or (old and old[0].rstrip() in data):
        return hunks  # if its old lines are in the file's encoding, its new ones are meant as they are
    source, target = encoding_of(b"".join(old + new)), _encoding_of_file(data, old)
    if source.startswith("utf-8") == target.startswith("utf-8") or (data.isascii() and target == "utf-8"):
        return hunks
    if target.startswith("utf-8"):
        source = next((each for each in (source, *_LEGACY) if _fits(old, each, "utf-8", data)), source)
        report.repair(
            f"{path}: converted the patch's lines from {_name(source)} to the file's encoding, UTF-8."
        )
        return _converted(
            hunks, lambda line: line if is_utf8(line) else line.decode(source, "replace").encode()
        )
    report.repair(f"{path}: converted the patch to the file's encoding, {_name(target)}.")
    try:
        return _converted(hunks, lambda line: line.decode(errors="replace").encode(target))
    except UnicodeEncodeError as error:
        raise MalformedPatchError(
            f"{path} is in {_name(target)}, which cannot hold {error.object[error.start]!r}. "
            "Leave that character out, or convert the file to UTF-8 first."
        ) from error


def _encoding_of_file(data: bytes, quoted: list[bytes]) -> str:
    """What the file declares or looks like, unless the lines that the patch quotes from it show another."""
    likely = _declared_encoding(data) or encoding_of(data)
    if likely.startswith("utf-8"):
        return "utf-8"
    return next((each for each in (likely, *_LEGACY) if _fits(quoted, "utf-8", each, data)), likely)


def _fits(quoted: list[bytes], source: str, target: str, data: bytes) -> bool:
    try:
        return bool(quoted) and quoted[0].rstrip().decode(source).encode(target) in data
    except UnicodeError:
        return False


def _name(encoding: str) -> str:
    return encoding.replace("cp125", "Windows-125")


def _declared_encoding(data: bytes) -> str | None:
    """The encoding, other than a Unicode one, that a Python or XML file says it has."""
    found = _DECLARED.match(data[:1000])
    try:
        name = codecs.lookup(found[1].decode()).name if found else "utf-8"
        return name if not name.startswith(("utf", "ascii")) and "+ a\n".encode(name) == b"+ a\n" else None
    except (LookupError, ValueError):
        return None


def _converted(hunks: list[Hunk], convert: Callable[[bytes], bytes]) -> list[Hunk]:
    return [
        replace(hunk, readings=[replace(each, lines=[*map(convert, each.lines)]) for each in hunk.readings])
        for hunk in hunks
    ]
