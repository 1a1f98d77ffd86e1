"""Shows characters that would hide from a reviewer, or reorder what the reviewer reads."""

import re
import unicodedata

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

_BEYOND_PLAIN_ASCII = re.compile(r"[^\t\n -~]")
_UNSEEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Zl", "Zp", "Zs"})
# Letters, marks and symbols by category, yet drawn as nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8"
    r"\U000e0000-\U000e0fff]"
)
_EMOJI_STYLE = "\ufe0f"


def has_hidden(text: str) -> bool:
    """Whether `reveal` would mark anything in the text."""
    return any(_is_hidden(match) for match in _BEYOND_PLAIN_ASCII.finditer(text))


def reveal(text: str) -> SafeString:
    """Escape text for HTML, with a label such as U+202E in place of each hidden character."""
    return mark_safe(_BEYOND_PLAIN_ASCII.sub(_label_html, escape(text)))


def spell_out(text: str) -> str:
    """Like `reveal`, for places that take no markup, such as attributes and the page title."""
    return _BEYOND_PLAIN_ASCII.sub(lambda m: f"[{_label(m[0])}]" if _is_hidden(m) else m[0], text)


def _is_hidden(match: re.Match[str]) -> bool:
    character, start = match[0], match.start()
    if character == _EMOJI_STYLE and start and unicodedata.category(match.string[start - 1]) == "So":
        return False
    return unicodedata.category(character) in _UNSEEN_CATEGORIES or bool(_BLANK.match(character))


def _label(character: str) -> str:
    # Decoding with surrogateescape keeps a byte that is not UTF-8 as U+DC80 to U+DCFF.
    if "\udc80" <= character <= "\udcff":
        return f"0x{ord(character) - 0xDC00:02X}"
    return f"U+{ord(character):04X}"


def _label_html(match: re.Match[str]) -> str:
    if not _is_hidden(match):
        return match[0]
    name = unicodedata.name(match[0], "unprintable").lower()
    return f'<span class="invisible-char" title="{name}">{_label(match[0])}</span>'
