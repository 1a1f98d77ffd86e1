"""Reads text however an editor saved it, and makes it fit to store and to show."""

import codecs
import re
from typing import Any

# UTF-32 comes first: its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Which of the first four bytes are zero when unmarked text starts with two Latin characters.
_ZEROS = {"0111": "utf-32-le", "1110": "utf-32-be", "0101": "utf-16-le", "1010": "utf-16-be"}
# Windows-1252 as browsers read it: its five unassigned bytes stand for themselves.
_WINDOWS = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
_WINDOWS_BYTES = codecs.charmap_build(_WINDOWS)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def wide_encoding(data: bytes) -> str | None:
    """The UTF-16 or UTF-32 codec that `data` was saved with, if any."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    return _ZEROS.get("".join("0" if byte else "1" for byte in data[:4]))


def is_utf8(data: bytes) -> bool:
    """Whether `data` is valid UTF-8, which ASCII is too."""
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def decode_windows(data: bytes) -> str:
    """Decode Windows-1252, which covers Latin-1 text and accepts every byte."""
    return codecs.charmap_decode(data, "strict", _WINDOWS)[0]


def encode_windows(text: str) -> bytes:
    """The inverse of `decode_windows`. Raises UnicodeEncodeError for other characters."""
    return codecs.charmap_encode(text, "strict", _WINDOWS_BYTES)[0]


def decode_bytes(data: bytes) -> str:
    """Decode UTF-8, or else Windows-1252, changing nothing."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return decode_windows(data)


def decode_document(data: bytes) -> str:
    """The text of a document in any common encoding, with no byte order mark and with LF endings."""
    if encoding := wide_encoding(data):
        text = data.decode(encoding, "replace")
    else:
        text = decode_bytes(data.removeprefix(codecs.BOM_UTF8))
    return re.sub(r"\r\r?\n|\r", "\n", text.lstrip("\ufeff"))


def storable(text: str, limit: int | None = None) -> str:
    """`text` with what PostgreSQL or UTF-8 cannot hold replaced, and cut with an ellipsis past `limit`."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNSTORABLE.sub("\ufffd", text)


def storable_json(value: object) -> Any:
    """`value` with `storable` applied to every string in it; other objects become their `str`."""
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, dict):
        return {storable(str(key)): storable_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable_json(item) for item in value]
    return storable(str(value))


def counted(number: int, noun: str) -> str:
    """`1 file`, `2 files`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
