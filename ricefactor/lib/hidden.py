"""Finds characters that would hide from a reviewer, or reorder what they read. Imports no Django."""

import re
import unicodedata
from collections.abc import Callable

_BEYOND_PLAIN_ASCII = re.compile(r"[^\t\n -~]")
_UNSEEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Zl", "Zp", "Zs"})
# Letters, marks and symbols by category, yet drawn as nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8"
    r"\U000e0000-\U000e0fff]"
)
_EMOJI_STYLE = "\ufe0f"


def has_hidden(text: str) -> bool:
    """Whether any character in the text is hidden."""
    return any(_is_hidden(match) for match in _BEYOND_PLAIN_ASCII.finditer(text))


def replace_hidden(text: str, stand_in: Callable[[str], str]) -> str:
    """The text, with `stand_in(character)` in place of each hidden character."""
    return _BEYOND_PLAIN_ASCII.sub(lambda match: stand_in(match[0]) if _is_hidden(match) else match[0], text)


def spell_out(text: str) -> str:
    """The text with labels such as [U+202E], for a terminal, a mail or anywhere else that takes no markup."""
    return replace_hidden(text, lambda character: f"[{label(character)}]")


def label(character: str) -> str:
    """A character's code, such as U+202E."""
    # Decoding with surrogateescape keeps a byte that is not UTF-8 as U+DC80 to U+DCFF.
    if "\udc80" <= character <= "\udcff":
        return f"0x{ord(character) - 0xDC00:02X}"
    return f"U+{ord(character):04X}"


def _is_hidden(match: re.Match[str]) -> bool:
    character, start = match[0], match.start()
    if character == _EMOJI_STYLE and start and unicodedata.category(match.string[start - 1]) == "So":
        return False
    return unicodedata.category(character) in _UNSEEN_CATEGORIES or bool(_BLANK.match(character))
