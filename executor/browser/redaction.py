"""Removes secrets from text, in the spellings that pages, URLs and JSON give them."""

import base64
import re
from collections.abc import Iterable, Iterator
from html.entities import codepoint2name
from typing import Any

MASK = "[secret]"
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class Redactor:
    """Finds and hides a session's secrets."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        """Hide these too, from now on."""
        self._secrets |= {secret.strip() for secret in secrets} - {""}
        longest_first = sorted(self._secrets, key=len, reverse=True)
        spellings = [
            pattern for secret in longest_first for pattern in (_any_spelling(secret), _base64(secret))
        ]
        self._pattern = re.compile("|".join(spellings), re.IGNORECASE) if spellings else None
        self.reach = 12 * max(map(len, longest_first), default=0)
        """No spelling of a secret is longer than this."""

    def __bool__(self) -> bool:
        return self._pattern is not None

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield where each secret starts and ends in `text`."""
        if self._pattern:
            yield from (match.span() for match in self._pattern.finditer(text))

    def text(self, text: str) -> str:
        """Hide the secrets in `text`, and replace the characters that a database cannot store."""
        if self._pattern:
            text = self._pattern.sub(MASK, text)
        return text if text.isascii() and "\x00" not in text else _UNSTORABLE.sub("\ufffd", text)

    def excerpt(self, text: str, length: int) -> str:
        """Shorten `text`. Secrets go first, since half of one would not be recognised."""
        kept = len(text)
        if kept > length:
            window = text[: length + self.reach]
            kept = next((end for start, end in self.spans(window) if start < length < end), length)
        return self.text(text[:kept])[:length]

    def data(self, value: Any) -> Any:
        """Hide the secrets in every string of JSON data."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {key: self.data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item) for item in value]
        return value


def _any_spelling(secret: str) -> str:
    gap = r"(?:\s|\+|%(?:25)?(?:20|0A|0D|09)|&nbsp;|\\[nrt]){0,8}"
    return gap.join("".join(map(_character, word)) for word in secret.split())


def _character(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    units = character.encode("utf-16-be", "replace").hex(" ", 2).split()
    forms = [
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace")),
        "".join(rf"\\u{unit}" for unit in units),
        f"&(?:amp;)?(?:#0*{code}|#x0*{code:x}|{codepoint2name.get(code, 'apos')});",
        *(["''"] if character == "'" else []),
        rf"\\{{0,3}}{re.escape(character)}",
    ]
    return f"(?:{'|'.join(forms)})"


def _base64(secret: str) -> str:
    encoded = base64.b64encode(secret.encode(errors="replace")).decode()
    return _any_spelling(encoded.rstrip("=") if len(secret) >= 6 else encoded)
