"""Tells the reviewer, and the agent, about whatever the agent made that is not in its change."""

from executor.checks.clone import Clone
from executor.code.change import Change
from executor.text import name_some, storable
from recipes.agents.prompts import bullets
from recipes.files import is_under
from recipes.progress import Progress
from recipes.report import Log

LEFT_OUT_NOTE = "Left out of the proposal:"
#: Past this many, the other paths share one note.
_MOST_NOTES = 20


def left_out_note(name: str, reason: str) -> str:
    """Return the note that says why something is not in the proposal."""
    return storable(f"{LEFT_OUT_NOTE} {name} ({reason}).")


class LeftOut:
    """Keeps the notes on one clone current. A note goes once its file is removed, or is in the change."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.notes: list[str] = []

    def update(self, clone: Clone, change: Change, holdout_dir: str) -> None:
        """Note what the clone left out of this change. The held-out tests are collected in another way."""
        reasons = [each for each in clone.left_out.items() if not is_under(each[0], holdout_dir)]
        notes = [left_out_note(*each) for each in reasons[:_MOST_NOTES]]
        if more := [path for path, _ in reasons[_MOST_NOTES:]]:
            notes.append(left_out_note(name_some(more), "for such reasons too"))
        for work in clone.set_aside:
            reason = f"it has other edits to {name_some(work.paths)}; its patch is in the log"
            notes.append(left_out_note(work.name, reason))
            if notes[-1] not in self.notes:
                self._progress.context.emit(Log("info", storable(f"{work.name} holds:\n{work.patch}")))
        report, outdated = self._progress.report, set(self.notes) - set(notes)
        included = tuple(f"{LEFT_OUT_NOTE} {path} (" for path in change.paths)
        report.notes[:] = [
            note for note in report.notes if note not in outdated and not note.startswith(included)
        ]
        self.notes = notes
        for note in notes:
            self._progress.note(note)


def over_limits(clone: Clone) -> str:
    """Return what is too large to be proposed or stored, or nothing."""
    named = name_some([f"{path} ({clone.left_out[path]})" for path in clone.refused])
    return named and f"These cannot be proposed, and are not kept with the rest of the work: {named}."


def misplaced(clone: Clone) -> str:
    """Return a request to the agent about work that it has probably forgotten, or nothing."""
    places = [
        *(f"{work.name} has other edits to {name_some(work.paths)}." for work in clone.set_aside),
        *(f"{path} is a git repository of its own; remove its .git." for path in clone.repositories[:20]),
    ]
    request = "Only the files in the clone are proposed. Bring this work into them, or else delete it:"
    return f"{request}\n{bullets(places)}" if places else ""
