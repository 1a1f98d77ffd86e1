"""Printing a task's conversation."""

from ricefactor.builds import conversation
from ricefactor.builds.conversation import Entry
from ricefactor.builds.models import Build

_VERBS = {"request": "asked for this", "question": "asked", "plan": "plans"}


def conversation_text(build: Build) -> str:
    """Return the task's latest entries. Their later lines are indented, so none can pose as an entry."""
    talk = conversation.read(build)
    request, *rest = (_text(each) for each in talk.items if each.kind != "step")
    return "\n".join([request, *(["Earlier entries are on its page."] if talk.earlier else []), *rest])


def _text(entry: Entry) -> str:
    if entry.kind in ("command", "tool", "check"):
        ending = entry.status if entry.exit_code is None else f"exit {entry.exit_code}"
        text = f"{'$ ' if entry.kind == 'command' else ''}{entry.text} [{ending}]\n{entry.output}"
    elif entry.kind == "revision":
        text = f"{entry.by} {entry.text}"
    else:
        speaker = " ".join(filter(None, [entry.by or "Note", entry.action or _VERBS.get(entry.kind)]))
        text = f"{speaker}: {entry.text}" if entry.text else speaker
    return "\n    ".join(text.splitlines())
