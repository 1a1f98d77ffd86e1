"""The colour and icon of each status, which are the same for every kind of object."""

from typing import NamedTuple


class Look(NamedTuple):
    """The tone class and icon that stand for a status."""

    tone: str
    icon: str


_WORDS = {
    Look("warn", "dot-circle"): "pending waiting",
    Look("warn", "alert"): "stale overlaps flagged warning partial removed merged_without_approval",
    Look("warn", "edit"): "changes_requested",
    Look("info", "spinner"): "preparing running building applying",
    Look("info", "dot-circle"): "active busy",
    Look("info", "comment"): "asked_a_question",
    Look("good", "check-circle"): "approved success passed built ok satisfied delivered online",
    Look("done", "commit"): "applied",
    Look("bad", "x-circle"): "rejected failure failed error crashed refused",
    Look("bad", "alert"): "invalid offline",
    Look("neutral", "clock"): "queued expired",
}
_LOOKS = {word: look for look, words in _WORDS.items() for word in words.split()}


def look_of(status: str) -> Look:
    """Return a status's look; words such as "skipped" and "closed" get the quiet default."""
    return _LOOKS.get(status.lower(), Look("neutral", "minus-circle"))
