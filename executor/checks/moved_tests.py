"""Telling a test that moved from a new test that has a deleted one's name. A report shows both alike."""

from collections import Counter
from collections.abc import Container, Sequence
from functools import cached_property

from executor.checks.declared_tests import declared_tests, names_in_source
from executor.checks.junit_cases import SCRIPT_SUFFIXES
from executor.code.change import Change

#: How often a file declares each test, by name and body.
Tests = Counter[tuple[str, str]]


class MovedTests:
    """A test has moved if its body is the same elsewhere, or if its whole file was renamed."""

    def __init__(self, change: Change) -> None:
        self._change = change

    def is_move(self, reported: str) -> bool:
        """Whether a test that is missing from a report is the one that has turned up under the same name."""
        return self._is_move.get(_longest(reported, self._is_move), True)

    def replaced(self, present: Sequence[str], missing: Sequence[str]) -> list[str]:
        """The tests in `present` that were deleted from one JavaScript file and written anew in another.

        This is for reports that do not name files. Tests in `missing` account for their own deletions.
        """
        if not any(path.endswith(SCRIPT_SUFFIXES) for path in self._change.paths):
            return []
        dropped, gained = Counter[str](), Counter[str]()
        for path, before, after in self._files:
            if path.endswith(SCRIPT_SUFFIXES):
                dropped += _names(before) - _names(after)
                gained += _names(after) - _names(before)
        deleted = dropped & gained & _names(self._removed - self._added)
        for test in missing:
            deleted[_longest(test, deleted)] -= 1
        found = []
        for test in present:
            if deleted[name := _longest(test, deleted)] > 0:
                deleted[name] -= 1
                found.append(test)
        return found

    @cached_property
    def _files(self) -> list[tuple[str, Tests, Tests]]:
        """Each changed file's tests before and after. Those that a renamed file keeps are left out."""
        old = {path: Tests(declared_tests({path: state})) for path, state in self._change.before.items()}
        new = {path: Tests(declared_tests({path: state})) for path, state in self._change.after.items()}
        renames = {
            file.old_path: file.new_path for file in self._change.files if file.old_path != file.new_path
        }
        created = {test: path for path in new if not self._change.before[path] for test in new[path]}
        for path in (path for path in renames if path):
            # A rename may also come as a deletion and a new file, which then has one of the same tests.
            target = renames[path] or next((created[test] for test in old[path] if test in created), None)
            if target:
                kept = _names(old[path]) & _names(new[target])
                old[path], new[target] = _without(old[path], kept), _without(new[target], kept)
        return [(path, old[path], new[path]) for path in old]

    @cached_property
    def _is_move(self) -> dict[str, bool]:
        """By each name that the change adds a test with: whether that test is one that it also removes."""
        rewritten = _names(self._added - self._removed).keys() & _names(self._removed - self._added).keys()
        moved = _names(self._added & self._removed)
        return {name: name in moved and name not in rewritten for name in _names(self._added)}

    @cached_property
    def _removed(self) -> Tests:
        return Tests(test for _, before, after in self._files for test in (before - after).elements())

    @cached_property
    def _added(self) -> Tests:
        return Tests(test for _, before, after in self._files for test in (after - before).elements())


def _longest(reported: str, declared: Container[str]) -> str:
    """Which of the `declared` names a reported test has, or ""."""
    return max((name for name in names_in_source(reported) if name in declared), key=len, default="")


def _names(tests: Tests) -> Counter[str]:
    return Counter(name for name, _ in tests.elements())


def _without(tests: Tests, names: Counter[str]) -> Tests:
    return Tests({test: count for test, count in tests.items() if test[0] not in names})
