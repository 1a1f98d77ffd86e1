"""Removes secrets from text, in the spellings that pages, URLs and JSON give them."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from html.entities import codepoint2name
from typing import Any

from executor.text import storable

MASK = "[secret]"
#: A typed value of fewer characters is not hidden, since it would match all over every page.
SHORTEST_TYPED = 3
#: From this many characters on, a match is no coincidence.
DISTINCTIVE = 6
_SEPARATORS = r"\s\-\u2010-\u2015\u00b7\u2022"
_SEPARATOR = re.compile(f"[{_SEPARATORS}]")
_PART = "(?P<part>[A-Za-z0-9]{1,8})"
#: Where HTML, URLs and snapshots hold the parts of a code, and whether those are the values of fields.
_PLACES = [
    (re.compile(rf'<input\b[^<>]{{0,2000}}?\svalue="{_PART}"'), True),
    (re.compile(rf'- (?:textbox|spinbutton)\b.*: "?{_PART}"?$', re.MULTILINE), True),
    (re.compile(rf'- (?:textbox|spinbutton)\b.*:\n(?: +- /.*\n)+ +- text: "?{_PART}"?$', re.MULTILINE), True),
    (re.compile(rf"(?:=|%3D){_PART}(?=%26|[^\w%]|$)"), False),
    (re.compile(rf">\s*{_PART}\s*(?=<)"), False),
    (re.compile(rf'\s(?P<name>[\w-]+)="{_PART}"'), False),
    (re.compile(rf'- (?P<name>\w+)[^"\n]*(?:: "?| "){_PART}(?:"|$)', re.MULTILINE), False),
]


class Redactor:
    """Finds and hides a session's secrets.

    A declared secret is hidden wherever it occurs. A value that was learned from a field may be a short
    number or an ordinary word, and is then hidden only where it stands alone.
    """

    def __init__(self, secrets: Iterable[str] = (), typed: Iterable[str] = ()) -> None:
        self._secrets: frozenset[str] = frozenset()
        self._typed = frozenset(typed)
        self._unfinished: frozenset[str] = frozenset()
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        """Hide these declared secrets too, from now on."""
        self._secrets |= {secret.strip() for secret in secrets} - {""}
        self._compile()

    def learn_typed(self, values: Iterable[str]) -> None:
        """Hide these values of fields too, from now on."""
        self._typed |= set(values)
        self._compile()

    def set_unfinished(self, values: Iterable[str]) -> None:
        """Hide the values that someone is still typing, in place of those of the previous call."""
        if (unfinished := frozenset(values)) != self._unfinished:
            self._unfinished = unfinished
            self._compile()

    def _compile(self) -> None:
        typed = {value.strip() for value in self._typed | self._unfinished}
        known = self._secrets | {value for value in typed if len(value) >= SHORTEST_TYPED}
        spellings = [
            pattern
            for value in sorted(known, key=len, reverse=True)
            for pattern in _patterns(value, declared=value in self._secrets)
        ]
        self._codes = {code for value in known if (code := _code(value))}
        self._pattern = re.compile("|".join(spellings), re.IGNORECASE) if spellings else None
        self.reach = 40 * max(map(len, known), default=0)
        """No spelling of a secret is longer than this."""

    def __bool__(self) -> bool:
        return self._pattern is not None

    @property
    def has_codes(self) -> bool:
        """Whether any secret is of the kind that pages split into boxes."""
        return bool(self._codes)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield, in order, where each secret or each part of a split code starts and ends in `text`."""
        if not self._pattern:
            return
        found = [match.span() for match in self._pattern.finditer(text)]
        for place, in_fields in _PLACES if self._codes else ():
            series: dict[str | None, list[re.Match[str]]] = defaultdict(list)
            for match in place.finditer(text):
                series[match.groupdict().get("name")].append(match)
            for matches in series.values():
                parts = self.code_parts([match["part"] for match in matches], in_fields=in_fields)
                found += [matches[index].span("part") for index in parts]
        covered = 0
        for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
            if end > covered:
                yield max(start, covered), end
                covered = end

    def code_parts(self, texts: Sequence[str], *, in_fields: bool) -> set[int]:
        """Return the indexes of neighbouring texts that together spell a code, as six boxes do.

        In fields a piece of the code is enough, since a page or an agent may have emptied some boxes.
        """
        filled = [(index, bare) for index, text in enumerate(texts) if (bare := _bare(text))]
        found: set[int] = set()
        for code in self._codes:
            least = SHORTEST_TYPED if in_fields else len(code)
            for first, (_, joined) in enumerate(filled):
                last = first
                while joined in code and (last := last + 1) < len(filled):
                    joined += filled[last][1]
                    if len(joined) >= least and joined in code:
                        found.update(index for index, _ in filled[first : last + 1])
        return found

    def text(self, text: str) -> str:
        """Hide the secrets in `text`, and replace the characters that a database cannot store."""
        kept, position = [], 0
        for start, end in self.spans(text):
            kept.append(text[position:start])
            position = end
        text = MASK.join([*kept, text[position:]])
        return text if text.isascii() and "\x00" not in text else storable(text)

    def each(self, texts: Sequence[str]) -> list[str]:
        """Hide the secrets in the texts of neighbouring elements, which may spell a code between them."""
        parts = self.code_parts(texts, in_fields=False)
        return [MASK if index in parts else self.text(text) for index, text in enumerate(texts)]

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


def without_parts(text: str, parts: Iterable[str]) -> str:
    """Hide these parts of a code in an element's text, HTML or snapshot."""
    if not (wanted := "|".join(map(re.escape, parts))):
        return text
    if not text.startswith(("<", "- ")):
        return re.sub(rf"\b(?:{wanted})\b", MASK, text)
    return re.sub(rf"""([">]\s*|: )(?:{wanted})(?=\s*(?:["<]|$))""", rf"\1{MASK}", text, flags=re.MULTILINE)


def _bare(text: str) -> str:
    return _SEPARATOR.sub("", text).lower()


def _code(value: str) -> str:
    """Return the letters and digits of a value that pages may group or split, or "" for any other."""
    bare = _bare(value)
    is_code = re.fullmatch(r"[a-z0-9]{3,32}", bare) and (value.isupper() or not bare.isalpha())
    return bare if is_code else ""


def _patterns(value: str, *, declared: bool) -> Iterator[str]:
    if code := _code(value):
        yield _grouped(code)
    if declared:
        yield _any_spelling(value)
    elif re.fullmatch(r"[A-Za-z][a-z]{2,7}", value):
        yield _word(value)
    elif not code:
        yield _any_spelling(value)
    if declared or len(value) >= DISTINCTIVE:
        yield _base64(value)


def _grouped(code: str) -> str:
    """Match a code however its characters are grouped. A PIN does not match inside a longer number."""
    marks = "" if len(code) < DISTINCTIVE else ".,/\"'"
    gap = rf"(?:[{_SEPARATORS}+{marks}]|%(?:25)?(?:20|2C|2D)|%C2%A0|&nbsp;|\\[nrt]){{0,4}}"
    if not (neighbour := {3: "[a-z0-9]", 4: "[0-9]"}.get(len(code))):
        return gap.join(code)
    return rf"(?:(?<!{neighbour})|(?<=%[23][0-9a-f])|(?<=\\[nrt])){gap.join(code)}(?!{neighbour})"


def _word(word: str) -> str:
    """Match a word such as "admin" or "password", but not as a part of a path, a name or the markup."""
    attributes = "".join(f'(?<! {name}=")' for name in ("type", "name", "id", "for", "class"))
    return rf"(?:(?<![\w/<#\[-])|(?<=%[23][0-9a-f])){attributes}(?-i:{word})(?![\w/=-])"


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
