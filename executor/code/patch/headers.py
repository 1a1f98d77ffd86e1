"""Reads the lines that name a file and say what happens to it."""

import codecs
import re
from itertools import islice

from executor.code.errors import MalformedPatchError
from executor.code.files import SUBMODULE, git_mode
from executor.code.patch.model import Section, quote
from executor.text import decode_bytes

_QUOTED = rb'"(?:[^"\\]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*+"'
_DATE = re.compile(
    rb" (?:\d{4}-\d\d-\d\d[ T]\d\d:\d\d|\w{3} \w{3} +\d+ \d\d:\d\d|\((?:revision|working) "
    rb"|\((?:new file|original|modified)\)\s*$).*"
)
# git would have put the whole of such a name in double quotes.
_MISQUOTED = re.compile(rb"""([ab]/)"([^"\\]+)"|'([ab]/)([^']+)'""")
_OCTAL = re.compile(rb'[^"\\]*(?:\\[23][0-7]{2}[^"\\]*){2,}')
_EPOCH = re.compile(
    rb"1970-01-01 \d\d:[03]0:00(?:\.0+)?(?: |$)|1969-12-31 \d\d:[03]0:00|Jan +1 00:00:00 1970"
)
_NO_FILE = ("/dev/null", "dev/null", "a/dev/null", "b/dev/null", "nul", "NUL")
_FIELD = re.compile(
    rb"(old mode|new mode|new file mode|deleted file mode|(?:rename|copy) (?:from|to)|index"
    rb"|(?:dis)?similarity index)(?: (.*))?"
)
_BLOBS = re.compile(rb"([0-9a-f]{7,64})\.\.([0-9a-f]{7,64})")
_MAX_LENGTH = 10_000
_MAX_SPACES = 100


def read_git_names(line: bytes) -> tuple[str, str] | None:
    """The two names on a `diff --git` line, if it can be told where one ends."""
    plain = read_git_names(line.rstrip()) if line != line.rstrip() else None
    if plain and same_file(*plain) and not plain[1].startswith(" "):
        return plain  # The space at the end belongs to no name.
    text = line[:_MAX_LENGTH].removeprefix(b"diff --git").lstrip()
    if found := re.fullmatch(rb'(%s|[^"]+?) (%s)' % (_QUOTED, _QUOTED), text) or re.fullmatch(
        rb"(%s) (.+)" % _QUOTED, text
    ):
        return unquote(found[1]), unquote(found[2])
    names = decode_bytes(text)
    spaces = islice(re.finditer(" ", names), _MAX_SPACES)
    splits = [(names[: space.start()], names[space.end() :]) for space in spaces]
    plausible = (
        [pair for pair in splits if same_file(*pair)]
        or [pair for pair in splits if pair[1].startswith("b/")]
        or splits
    )
    return plausible[0] if len(plausible) == 1 else None


def read_field(section: Section, line: bytes) -> bool:
    """Take in one of git's extended header lines. Returns whether `line` was one."""
    found = _FIELD.fullmatch(line)
    if not found:
        return False
    name, value = found[1].decode(), found[2] or b""
    if name.endswith(" from"):
        section.source, section.copies = unquote(value), name == "copy from"
    elif name.endswith(" to"):
        section.target = unquote(value)
    elif name == "index":
        if blobs := _BLOBS.match(value):
            section.old_blob, section.new_blob = blobs[1].decode(), blobs[2].decode()
        if mode := re.search(rb" ([0-7]{6})$", value):
            section.old_mode = _mode(mode[1])
    elif name in ("old mode", "deleted file mode"):
        section.old_mode, section.deletes = _mode(value), name != "old mode"
    elif name in ("new mode", "new file mode"):
        section.new_mode, section.creates = _mode(value), name != "new mode"
    return True


def read_labels(section: Section, old_line: bytes, new_line: bytes) -> None:
    """Take in the `---` and `+++` lines. `diff -N` dates a missing file at the start of 1970."""
    section.old_name, section.new_name = label_name(old_line), label_name(new_line)
    old_epoch, new_epoch = (bool(_EPOCH.search(line.rstrip())) for line in (old_line, new_line))
    section.creates |= section.old_name is None or (old_epoch and not new_epoch)
    section.deletes |= section.new_name is None or (new_epoch and not old_epoch)


def label_name(line: bytes) -> str | None:
    """The name on a `---` or `+++` line, without its date. None stands for no file."""
    text = line[3:_MAX_LENGTH].lstrip()
    if found := re.match(_QUOTED, text):
        return unquote(found[0])
    name, tab, _ = text.partition(b"\t")
    plain = unquote(name if tab else _DATE.sub(b"", name).rstrip())
    return None if plain in _NO_FILE else plain


def labels_agree(old_line: bytes, new_line: bytes) -> bool:
    """Whether two lines name one file, and so can hardly be a removed and an added line."""
    old, new = label_name(old_line), label_name(new_line)
    if old is None or new is None:
        return True
    return same_file(old, new) and (old != new or ("." in old and " " not in old))


def same_file(old: str, new: str) -> bool:
    """Whether two names differ at most in their first folder."""
    return old == new or ("/" in old and old.partition("/")[2] == new.partition("/")[2])


def unquote(name: bytes) -> str:
    """A name that git may have put in quotes, with its special bytes in octal."""
    if found := _MISQUOTED.fullmatch(name):
        name = b"".join(found.groups(b""))
    elif _OCTAL.fullmatch(name):
        name = b'"%s"' % name
    if re.fullmatch(_QUOTED, name):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return decode_bytes(name)


def _mode(text: bytes) -> int:
    if not re.fullmatch(rb"(100|120|160|0)?[0-7]{3}", text):
        raise MalformedPatchError(f"{quote(text)} is not a file mode. Use 100644, 100755 or 120000.")
    mode = int(text, 8)
    return mode if mode == SUBMODULE else git_mode(mode)
