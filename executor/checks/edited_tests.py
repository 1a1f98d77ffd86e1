"""What a change did to each test's source, for the cases in which a test report cannot tell."""

import re

from executor.checks.declared_tests import declared_tests, names_in_source
from executor.code.change import Change
from executor.text import decode_bytes


class EditedTests:
    """Compares the test files of a change before and after it. Methods take a test's name in a report."""

    def __init__(self, tests: Change) -> None:
        before, after = set(declared_tests(tests.before)), set(declared_tests(tests.after))
        self._written = {name for name, _ in after - before}
        self._kept = {name for name, _ in after & before}
        self._old_text, self._new_text = (
            "\n".join(decode_bytes(state.data) for state in files.values() if state)
            for files in (tests.before, tests.after)
        )
        self._old_names = {name for name, _ in before} or set(re.findall(r"\w+", self._old_text))

    def is_written(self, test: str) -> bool:
        """Whether the change adds the test or edits its body."""
        return not self._written.isdisjoint(names_in_source(test))

    def is_kept(self, test: str) -> bool:
        """Whether a changed file holds the test as it was, perhaps moved there from another."""
        return not self._kept.isdisjoint(names_in_source(test))

    def is_deleted(self, test: str) -> bool:
        """Whether the change takes the test's name out of the test files."""
        return any(
            not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self._new_text)
            for name in names_in_source(test) & self._old_names
        )
