"""The claims in a challenger's answer, and their quotes of the request."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import PurePath

from executor.agents.base import find_object
from executor.text import storable
from recipes.challenges.results import Dropped

MAX_CLAIMS = 5
#: How many entries of an answer are read. Those past MAX_CLAIMS are only listed as dropped.
_MAX_ENTRIES = 50
_MAX_TEXT = 1000
_SHORTEST_QUOTE = 8
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--", "`")
#: Scripts that put no space between words, so that each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"


@dataclass(frozen=True)
class Claim:
    """What the challenger says is wrong, and the path of the test that should show it."""

    text: str
    test: str
    quote: str

    def dropped(self, reason: str, detail: str = "") -> Dropped:
        """Record that it did not hold."""
        return Dropped(self.text, self.test, reason, storable(detail, 300))


def read_claims(answer: str, clone: PurePath) -> list[Claim | Dropped]:
    """Return the claims to try, and those that are dropped unseen. Raises ValueError if there is no list."""
    found = find_object(answer, "findings")
    if found is None:
        raise ValueError('its output holds no JSON object with "findings"')
    if not isinstance(entries := found["findings"], list):
        raise ValueError('"findings" is not a list')
    claims: list[Claim | Dropped] = []
    tests: set[str] = set()
    for entry in entries[:_MAX_ENTRIES]:
        text, test, quote = (_field(entry, name) for name in ("claim", "test", "quote"))
        # Models also give the full path, or pytest's name for one test.
        test = test.partition("::")[0].removeprefix(f"{clone}/").removeprefix("./")
        claim = Claim(text, test, quote)
        if not (text and test):
            claims.append(claim.dropped("malformed"))
        elif test in tests:
            claims.append(claim.dropped("duplicate"))
        elif len(tests) == MAX_CLAIMS:
            claims.append(claim.dropped("too_many", f"the first {MAX_CLAIMS} are tried"))
        else:
            tests.add(test)
            claims.append(claim)
    return claims


def _field(entry: object, name: str) -> str:
    value = entry.get(name) if isinstance(entry, dict) else None
    return storable(value.strip(), _MAX_TEXT) if isinstance(value, str) else ""


def quote_problem(quote: str, request: str) -> str:
    """Return why these words are no quote of the request, or nothing if they are one.

    Case, line breaks, Markdown's emphasis and the style of quotation marks may differ.
    """
    words, whole = (_plain(text).strip("\"'.… ") for text in (quote, request))
    if not words:
        return "it has no quote"
    letter = rf"[^\W{_UNSPACED}]"
    start, end = (bool(re.match(letter, character)) for character in (words[0], words[-1]))
    if not re.search(f"(?<!{letter})" * start + re.escape(words) + f"(?!{letter})" * end, whole):
        return "its words are not in the request"
    count = len(re.findall(f"[{_UNSPACED}]|{letter}+", words))
    is_enough = count >= 4 or (count >= 2 and len(words) >= _SHORTEST_QUOTE)
    return "" if is_enough or words == whole else "its quote is too short to mean anything"


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold()
    return " ".join(re.sub(r"\*\*|^> ", "", text, flags=re.MULTILINE).split())
