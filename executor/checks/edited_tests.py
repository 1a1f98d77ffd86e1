"""What a change did to each test's source, for the cases in which a test report cannot tell."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from executor.cheats.inventory import python_inventory
from executor.cheats.languages import GRAMMARS, Source
from executor.cheats.syntax import Module
from executor.code.change import Change, States
from executor.text import decode_bytes


def _cases(files: States) -> Iterator[tuple[str, str]]:
    """The name and body of each test in the files whose language we can parse."""
    for path, state in files.items():
        suffix = PurePosixPath(path).suffix
        with suppress(SyntaxError, ValueError, RecursionError):
            if state and suffix == ".py":
                cases = python_inventory(Module(path, decode_bytes(state.data))).cases
                yield from ((case.name.rpartition(".")[2], case.body) for case in cases)
            elif state and suffix in GRAMMARS:
                cases = Source(path, decode_bytes(state.data)).inventory().cases
                yield from ((case.name, case.body) for case in cases)


def _names_in_source(reported: str) -> set[str]:
    """What a reported test may be called in its file. Runners add groups before it and parameters after."""
    own = re.sub(r"\[.*\]$|\(\)$", "", reported).rpartition("::")[2]
    words = own.split(" ")
    return {own.partition("/")[0], *(" ".join(words[start:]) for start in range(len(words)))}


class EditedTests:
    """Compares the test files of a change before and after it. Methods take a test's name in a report."""

    def __init__(self, tests: Change) -> None:
        before, after = set(_cases(tests.before)), set(_cases(tests.after))
        self._written = {name for name, _ in after - before}
        self._kept = {name for name, _ in after & before}
        self._old_text, self._new_text = (
            "\n".join(decode_bytes(state.data) for state in files.values() if state)
            for files in (tests.before, tests.after)
        )
        self._old_names = {name for name, _ in before} or set(re.findall(r"\w+", self._old_text))

    def is_written(self, test: str) -> bool:
        """Whether the change adds the test or edits its body."""
        return not self._written.isdisjoint(_names_in_source(test))

    def is_kept(self, test: str) -> bool:
        """Whether a changed file holds the test as it was, perhaps moved there from another."""
        return not self._kept.isdisjoint(_names_in_source(test))

    def is_deleted(self, test: str) -> bool:
        """Whether the change takes the test's name out of the test files."""
        return any(
            not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self._new_text)
            for name in _names_in_source(test) & self._old_names
        )
