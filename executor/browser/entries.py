"""What a person has entered in a page's fields, as the page will submit it."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from executor.browser.fields import Field, Form
from executor.browser.redaction import DISTINCTIVE

#: A field with at most this many characters may be one box of a code.
_BOX_LENGTH = 5
#: A longer value is a document that the person edits, of which only their own typing is hidden.
_LONGEST_VALUE = 500


class _History:
    """The values of one field that must be hidden, leaving out the prefixes that were typed on the way."""

    def __init__(self) -> None:
        self._kept: set[str] = set()
        self._latest, self._growing = "", False

    def add(self, value: str) -> None:
        if value == self._latest:
            return
        grows = _is_within(self._latest, value)
        if not grows and (self._growing or not value or not _is_within(value, self._latest)):
            self.keep()
        self._latest, self._growing = value, grows

    def keep(self) -> None:
        self._kept.add(self._latest)

    @property
    def values(self) -> set[str]:
        return self._kept | {self._latest}


class Entries:
    """Follows the fields through one person's turn.

    With `everything`, all fields count but those for a user name or a search. Without it, only those that
    evidently take a secret do.
    """

    def __init__(self, *, everything: bool) -> None:
        self._everything = everything
        self._histories: dict[object, _History] = defaultdict(_History)
        self._first_values: dict[tuple[str, int], str] = {}
        self._edited: set[tuple[str, int]] = set()
        self._keys = ""
        self._keys_reach_a_field = False

    @property
    def values(self) -> set[str]:
        """Everything that has to be hidden so far."""
        return {value for history in self._histories.values() for value in history.values} - {""}

    def counts(self, form: Form) -> bool:
        """Whether what is typed into this form now is hidden. If the page cannot be read, it is."""
        if focused := form.focused:
            return self._counts(focused)
        return self._everything or not form.document

    def see(self, form: Form) -> None:
        """Note what the fields hold. A secret field also counts if an on-screen keypad has filled it."""
        for field in form.fields:
            key = (form.document, field.number)
            changed = self._first_values.setdefault(key, field.value) != field.value
            if changed and (field.is_secret or (field.focused and self._counts(field))):
                self._edited.add(key)
        for numbers, value in self._entered(form.document, form.fields):
            self._histories[form.document, numbers].add(value)

    def expect(self, form: Form, text: str) -> None:
        """Note what the fields will hold once `text` is typed: a page may submit and leave at once."""
        if not self.counts(form):
            return
        self._note_keys(self._keys + text, reach_a_field=form.focused is not None)
        if not (focused := form.focused):
            return
        self._edited.add((form.document, focused.number))
        for guess, value in enumerate(reversed(focused.after_typing(text))):
            fields = [each.replace(value=value) if each.focused else each for each in form.fields]
            for numbers, entered in self._entered(form.document, fields):
                if focused.number in numbers:
                    self._histories[form.document, numbers, guess].add(entered)

    def answer(self, text: str, *, is_secret: bool) -> None:
        """Note the answer to a page's `prompt()`."""
        if is_secret or self._everything:
            self._histories["prompt", text].add(text)

    def erase(self) -> None:
        """Note a press of Backspace."""
        self._note_keys(self._keys[:-1], reach_a_field=self._keys_reach_a_field)

    def interrupt(self, *, may_submit: bool) -> None:
        """Note a click, or a key that is no text."""
        self._note_keys("", reach_a_field=False)
        for history in self._histories.values() if may_submit else ():
            history.keep()

    def _note_keys(self, keys: str, *, reach_a_field: bool) -> None:
        """The keys themselves count too, since a page may collect them without a field, or move them."""
        self._keys, self._keys_reach_a_field = keys, reach_a_field
        self._histories["keys"].add(keys if len(keys) >= DISTINCTIVE or not reach_a_field else "")

    def _counts(self, field: Field) -> bool:
        return field.is_secret or (self._everything and not field.is_public)

    def _entered(self, document: str, fields: list[Field]) -> Iterator[tuple[tuple[int, ...], str]]:
        """Yield the value of each edited field, and that of each row of boxes with an edited one in it."""
        for field in fields:
            if (document, field.number) in self._edited and len(field.value) <= _LONGEST_VALUE:
                yield (field.number,), field.value
        for (is_box, *_), alike in itertools.groupby(fields, _kind):
            boxes = list(alike)
            numbers = tuple(box.number for box in boxes)
            if is_box and len(boxes) > 1 and any((document, number) in self._edited for number in numbers):
                yield numbers, "".join(box.value for box in boxes)


def _kind(field: Field) -> tuple[bool, str, int]:
    return len(field.value) <= _BOX_LENGTH and not field.is_public, field.type, field.max_length


def _is_within(shorter: str, longer: str) -> bool:
    """Whether inserting characters can turn one text into the other. Pages regroup, so spaces are ignored."""
    rest = iter(longer.lower())
    return all(character in rest for character in shorter.lower() if character not in " -")
