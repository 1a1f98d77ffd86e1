"""Brings a patch's lines into the encoding of the file that they are for."""

from collections.abc import Callable
from dataclasses import replace

from executor.code.errors import MalformedPatchError
from executor.code.patch.model import Hunk, Report
from executor.text import detect_encoding, encoding_of, is_utf8

#: With fewer bytes outside ASCII than this, a Cyrillic word is often taken for a Chinese one, and the like.
_ENOUGH_BYTES = 16
_TOO_SHORT = "is not UTF-8, and has too little text to tell its encoding."
_ADVICE = "Send the patch in the file's own encoding, or convert the file to UTF-8 first."


def in_encoding_of(data: bytes, hunks: list[Hunk], path: str, report: Report) -> list[Hunk]:
    """Return `hunks`, converted if they are in another encoding than `data`. Refuse if that is in doubt."""
    old = [line for hunk in hunks for line in hunk.readings[0].old if not line.isascii()]
    new = [line for hunk in hunks for line in hunk.readings[0].new if not line.isascii()]
    if not (old or new) or (old and old[0].rstrip() in data):
        return hunks  # If its old lines are in the file's encoding, its new ones are meant as they are.
    source, target = encoding_of(b"".join(old + new)), encoding_of(data)
    if source.startswith("utf-8") == target.startswith("utf-8") or (data.isascii() and target == "utf-8"):
        return hunks
    if target.startswith("utf-8"):
        if not old and _is_in_doubt(b"".join(new)):
            raise MalformedPatchError(f"The patch for {path} {_TOO_SHORT} Save it as UTF-8.")
        report.repair(
            f"{path}: converted the patch's lines from {_name(source)} to the file's encoding, UTF-8."
        )
        return _converted(
            hunks, lambda line: line if is_utf8(line) else line.decode(source, "replace").encode()
        )
    if not old and _is_in_doubt(data):
        raise MalformedPatchError(f"{path} {_TOO_SHORT} {_ADVICE}")
    try:
        converted = _converted(hunks, lambda line: line.decode(errors="replace").encode(target))
    except UnicodeEncodeError as error:
        raise MalformedPatchError(
            f"{path} reads as {_name(target)}, which cannot hold {error.object[error.start]!r}. {_ADVICE}"
        ) from error
    if old and old[0].rstrip().decode(errors="replace").encode(target) not in data:
        raise MalformedPatchError(
            f"{path} reads as {_name(target)}, and in that encoding it lacks the patch's lines. {_ADVICE}"
        )
    report.repair(f"{path}: converted the patch to the file's encoding, {_name(target)}.")
    return converted


def _is_in_doubt(sample: bytes) -> bool:
    """Whether its encoding is a guess that rests on a word or two. A lone accent does mark Windows-1252."""
    encoding, is_certain = detect_encoding(sample)
    return not is_certain and encoding != "cp1252" and sum(byte > 127 for byte in sample) < _ENOUGH_BYTES


def _name(encoding: str) -> str:
    return encoding.replace("cp125", "Windows-125")


def _converted(hunks: list[Hunk], convert: Callable[[bytes], bytes]) -> list[Hunk]:
    return [
        replace(hunk, readings=[replace(each, lines=[*map(convert, each.lines)]) for each in hunk.readings])
        for hunk in hunks
    ]
