"""Finds the words that differ between a removed line and the line that replaces it."""

import re
from difflib import SequenceMatcher
from itertools import accumulate

Range = tuple[int, int]

_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
# Matching is quadratic, and on lines that share little the marks are only noise.
_MOST_WORDS = 300
_LEAST_SIMILARITY = 0.6


def changed_ranges(old: str, new: str) -> tuple[list[Range], list[Range]] | None:
    """Return the character ranges that changed on each side, or None if the lines are unrelated."""
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    if max(len(old_words), len(new_words)) > _MOST_WORDS:
        return None
    matcher = SequenceMatcher(None, old_words, new_words, autojunk=False)
    if matcher.quick_ratio() < _LEAST_SIMILARITY or matcher.ratio() < _LEAST_SIMILARITY:
        return None
    old_at, new_at = ([0, *accumulate(map(len, words))] for words in (old_words, new_words))
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    return (
        [(old_at[start], old_at[end]) for _, start, end, _, _ in edits if start < end],
        [(new_at[start], new_at[end]) for _, _, _, start, end in edits if start < end],
    )
