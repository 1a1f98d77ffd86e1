"""Finding private keys, tokens and passwords, and masking them in text that is stored or sent.

Kingfisher does the matching, in this process. Its validators, which would send a finding to its provider, are
never used. It is given bare bytes, so no comment, file name or configuration file can exempt anything.
"""

import re
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

#: The kind of a mask that was applied because the scanner failed.
UNEXAMINED = "unexamined"
#: How long masking one text may take, in seconds.
_MASK_SECONDS = 5

_MASK = re.compile(r"\[masked: ([\w.-]+)\]")
#: A secret has one of these shapes. Text with neither is not scanned, so most commands never load the rules.
_CANDIDATE = re.compile(r"(?<![\w+/=.-])(?=[\w+/=.-]{16})[a-z_+/=.-]*[A-Z0-9][\w+/=.-]*|://[^\s/@]+@", re.A)
#: Many rules want a space or a quote on each side of a token, so a second pass has spaces in place of these.
_PUNCTUATION = bytes.maketrans(separators := b".,:!?&|*<>()[]{}\0", b" " * len(separators))
_ESCAPE = re.compile(rb"\x1b\[[0-9;]{0,20}m|\\[nrt]")
#: What documentation and local test set-ups put where a password goes.
_PLACEHOLDER = re.compile(
    rb"(?i)(my|your|test|db)?[_-]?(pass(wd|word)?|pwd?|secret|token|test|changeme|example|foo|bar|x+|\*+)\d{0,3}"
)
#: One full line of a PEM or OpenSSH key, as a diff or an error quotes it.
_KEY_LINE = re.compile(
    rb"(?<![A-Za-z0-9+/])(?<!sha384-)\+?(?:[A-Za-z0-9+/]{70}|[A-Za-z0-9+/]{64})(?![\w+/=])"
)
#: Such a line has 26 capital letters on average. A path or a name of the same length has far fewer.
_KEY_LINE_CAPITALS = 14
_KEY_START = re.compile(r"-----BEGIN[ A-Z0-9]*PRIVATE KEY")
_KEY_REST = re.compile(r"[A-Za-z0-9+/]{8,}={0,2}(?=\s*$)")
#: After a key's first line, this many more lines of output may belong to it.
_KEY_LINES = 120
#: How many values one run masks by their text. Each costs a pass over all its output.
_MAX_KNOWN = 200

_loading = threading.Lock()


class ScanError(Exception):
    """The scanner failed or ran out of time, so nothing is known about the text."""


@dataclass(frozen=True)
class Secret:
    """One secret. `start` and `end` are byte offsets, and `kind` is the rule's name, such as `github-pat`."""

    kind: str
    line: int
    start: int
    end: int
    value: str = field(repr=False)


@cache
def _build_scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules([Path(__file__).with_name("secret_rules.yml")]))


def load_scanner() -> "Scanner":
    """Return the process's scanner. The first call loads the rules, which Kingfisher caches on disk."""
    try:
        with _loading:
            return _build_scanner()
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise ScanError(f"the scanner did not load: {error}") from error


def find_secrets(data: bytes, seconds: float) -> list[Secret]:
    """Return the secrets in `data`, in order. Raises ScanError if a pass takes more than `seconds`."""
    spaced = _ESCAPE.sub(lambda found: b" " * len(found[0]), data).translate(_PUNCTUATION)
    try:
        findings = [each for text in (data, spaced) for each in load_scanner().scan(text, timeout=seconds)]
    except (OSError, RuntimeError, ValueError) as error:
        raise ScanError(str(error)) from error
    secrets, has_visible = [], any(finding.visible for finding in findings)
    # Where two rules match the same text, ours has the plainer name.
    for finding in sorted(findings, key=lambda each: (not each.rule_id.startswith("custom."), each.rule_id)):
        at = finding.location
        kind = re.split(r"[./]", re.sub(r"\.\d+$", "", finding.rule_id))[-1]
        secret = Secret(kind, at["line"], at["start_offset"], at["end_offset"], finding.secret)
        # A hidden finding is part of a pair. Most are harmless, such as an account's name.
        if (finding.visible or (has_visible and "secret" in kind)) and not _is_placeholder(secret, data):
            secrets.append(secret)
    return list(_merge_overlaps(secrets))


def _is_placeholder(secret: Secret, data: bytes) -> bool:
    """Whether the secret is a placeholder such as "changeme", or a URL's password that is its user name."""
    value = secret.value.encode()
    repeats_user = len(value) < 20 and data.endswith(b"//" + value + b":", 0, secret.start)
    return repeats_user or bool(_PLACEHOLDER.fullmatch(value))


def _merge_overlaps(secrets: list[Secret]) -> Iterator[Secret]:
    """Merge overlapping matches into one. It takes the kind of the first, or longest, match."""
    current = None
    for secret in sorted(secrets, key=lambda each: (each.start, -each.end)):
        if current and secret.start < current.end:
            current = replace(current, end=max(current.end, secret.end))
            continue
        if current:
            yield current
        current = secret
    if current:
        yield current


def _key_lines(data: bytes) -> Iterator[Secret]:
    for found in _KEY_LINE.finditer(data):
        capitals = len(re.findall(rb"[A-Z]", found[0]))
        if capitals >= _KEY_LINE_CAPITALS and not found[0].isupper() and len(set(found[0])) >= 20:
            yield Secret("private-key", 0, found.start(), found.end(), "")


def _label(kind: str) -> str:
    return f"[masked: {kind}]"


def mask(text: str, *, keep_lines: bool = False) -> str:
    """Return `text` with a label such as `[masked: github-pat]` in place of each secret.

    With `keep_lines`, a secret of several lines gets a label on each. If the scanner fails, every word that
    could be a secret is masked.
    """
    if not _CANDIDATE.search(text):
        return text
    data = text.encode(errors="surrogatepass")
    try:
        # With NUL bytes, the scanner might read the text as UTF-16 and report offsets into its own copy.
        secrets = find_secrets(data.replace(b"\0", b" "), _MASK_SECONDS)
    except ScanError:
        return _CANDIDATE.sub(_label(UNEXAMINED), text)
    parts, position = [], 0
    for secret in _merge_overlaps([*secrets, *_key_lines(data)]):
        breaks = data.count(b"\n", secret.start, secret.end) if keep_lines else 0
        parts += [data[position : secret.start], "\n".join([_label(secret.kind)] * (breaks + 1)).encode()]
        position = secret.end
    return b"".join([*parts, data[position:]]).decode(errors="surrogatepass")


def masked_kinds(text: str) -> list[str]:
    """Return the kinds of secret that `text` holds, or held until it was masked."""
    return list(dict.fromkeys(_MASK.findall(mask(text))))


class Masker:
    """Masks the output of one run, which may print a known password with nothing around it."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}

    def learn(self, kinds: Mapping[str, str]) -> None:
        """Mask each value in `kinds` wherever it appears, unless it could be an ordinary word."""
        values = {
            part: kind
            for value, kind in kinds.items()
            for part in value.split()
            if len(part) >= 8 and re.search(r"\d|[a-z][A-Z]", part)
        }
        longest_first = sorted((self._known | values).items(), key=lambda item: -len(item[0]))
        self._known = dict(longest_first[:_MAX_KNOWN])

    def knows(self, text: str) -> bool:
        """Return whether the text holds a learned value."""
        return any(value in text for value in self._known)

    def text(self, text: str, *, keep_lines: bool = False) -> str:
        """Do what `mask` does, and mask the learned values too."""
        text = mask(text, keep_lines=keep_lines)
        for value, kind in self._known.items():
            text = text.replace(value, _label(kind))
        return text

    def json(self, value: Any) -> Any:
        """Mask every string in JSON data."""
        if isinstance(value, dict):
            return {self.json(key): self.json(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.json(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


class LineMasker:
    """Masks a stream of lines, in which a private key may start in one batch and end in another."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._key_lines_left = 0

    def __call__(self, lines: list[str]) -> list[str]:
        """Mask the next lines, and return as many."""
        masked = self._masker.text("\n".join(lines), keep_lines=True).split("\n") if lines else []
        for index, line in enumerate(masked):
            if _KEY_START.search(line):
                self._key_lines_left = _KEY_LINES
            elif "-----END" in line:
                self._key_lines_left = 0
            elif self._key_lines_left:
                self._key_lines_left -= 1
                masked[index] = _KEY_REST.sub(_label("private-key"), line)
        return masked


def mask_json(value: Any) -> Any:
    """Return JSON data with every string masked."""
    return Masker().json(value)
