"""What a test expected before a change, and what it expects now."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import Literal

from executor.checks.edited_files import Declared, EditedFile, Hunk, hunks_between, stem_of
from executor.text import storable

#: The most characters in one expectation.
_LENGTH = 2_000
#: The most edits, and the most new tests, that are compared with one old test.
_EDITS, _SUCCESSORS = 2_000, 100
#: The share of its words that a test must keep to count as renamed, and not as deleted.
_SIMILAR = 0.6
#: What shows that a failure is from node:test.
_NODE_FAILURE = re.compile(r"ERR_TEST_FAILURE|\[ERR_ASSERTION\]|node:internal/test_runner")
#: The line that starts an entry in the snapshot files of Jest, Vitest, node:test and syrupy.
_SNAPSHOT_ENTRY = re.compile(r"exports\[`(.*?)(?: \d+)?`\]|# name: (.*)")


@dataclass(frozen=True)
class Rewrite:
    """A test of the base that fails on the new code as it was written, and what the change did to it."""

    test: str
    #: What it said on the new code.
    failure: str = ""
    #: "indirect" means that its own lines are the same, and that the likeliest other edit is shown.
    how: Literal["edited", "renamed", "deleted", "indirect"] = "indirect"
    #: Where the edit is after the change, or where a deleted test was.
    path: str = ""
    line: int | None = None
    before: str = ""
    after: str = ""
    new_name: str = ""
    #: It did not get to run: its file did not load, or its group's set-up failed.
    did_not_load: bool = False
    failed_on_base: bool = False


class Expectations:
    """Finds the edit that belongs to a test in a report."""

    def __init__(self, files: Sequence[EditedFile], reported: Iterable[str] = ()) -> None:
        """`reported` has the names of all the base's tests, which shows the names that repeat."""
        self._files = files
        self._repeats = Counter(_numbered(name)[1] for name in reported)

    def _declarations(self, reported: str, failure: str) -> tuple[list[tuple[EditedFile, Declared]], bool]:
        """The old sources in changed files that a reported test may have, and whether it surely has one."""
        number, name = _numbered(reported)
        fits = [(fit, file, test) for file in self._files for fit, test in file.fits(name)]
        best = max((fit for fit, _, _ in fits), default=None)
        found = [(file, test) for fit, file, test in fits if fit == best]
        found.sort(key=lambda each: (each[1].path, each[1].numbers.start))
        repeats = max(number, self._repeats[name])
        if not found or len(found) == repeats == 1:
            return found, True
        mentions = [_mention(test, failure) for _, test in found]
        clearest = max(mentions)
        named = [each for each, mention in zip(found, mentions, strict=True) if mention == clearest]
        if any(clearest) and len(named) == 1:
            return named, True
        # Runners keep the order within a file. Node also reports its files in the order of their paths.
        is_ordered = len({test.path for _, test in found}) == 1 or _NODE_FAILURE.search(failure)
        if is_ordered and len(found) == repeats and found[number - 1] in named:
            return [found[number - 1]], True
        return named, False

    def is_edited(self, reported: str, failure: str = "") -> bool:
        """Whether the change edits, renames or deletes the test's own lines. In doubt, it is True."""
        return not all(self._is_kept(test) for _, test in self._declarations(reported, failure)[0])

    def describe(self, rewrite: Rewrite) -> Rewrite:
        """Return the test with its old and its new expectation, unless it is not known which test it is."""
        found, is_sure = self._declarations(rewrite.test, rewrite.failure)
        if all(self._is_kept(test) for _, test in found):
            return self._indirect(rewrite, found[0][1] if found and is_sure else None)
        if not is_sure:
            return rewrite
        [(file, old)] = found
        if (new := self._successor(file, old)) is None:
            return replace(
                rewrite, how="deleted", path=old.path, line=old.numbers[0], before=_show(old.lines)
            )
        hunks = hunks_between(*([line.strip() for line in test.lines] for test in (old, new)))
        before, after = _sides(old.lines, new.lines, hunks)
        return replace(
            rewrite,
            how="edited" if new.name == old.name else "renamed",
            path=new.path,
            line=min(new.numbers[0] + (hunks[0].new.start if hunks else 0), new.numbers[-1]),
            before=before,
            after=after,
            new_name="" if new.name == old.name else new.name,
        )

    @cached_property
    def _dropped(self) -> set[Declared]:
        """The old tests whose source is no longer there, in their own file or moved to another."""
        arrived = Counter(test.text for test in self._arrivals)
        dropped = set()
        for file in self._files:
            kept = {(test.key, test.text) for test in file.new_tests}
            keys = {test.key for test in file.new_tests}
            for test in (test for test in file.old_tests if (test.key, test.text) not in kept):
                if test.key not in keys and arrived[test.text] > 0:
                    arrived[test.text] -= 1
                else:
                    dropped.add(test)
        return dropped

    def _is_kept(self, test: Declared) -> bool:
        return test not in self._dropped

    @cached_property
    def _arrivals(self) -> list[Declared]:
        """The tests whose names are new in their files."""
        found: list[Declared] = []
        for file in self._files:
            known = {test.key for test in file.old_tests}
            found += [test for test in file.new_tests if test.key not in known]
        return found

    def _successor(self, file: EditedFile, old: Declared) -> Declared | None:
        """The test that has taken an old one's place: under its name, in another file, or renamed."""
        unchanged = {(test.key, test.text) for test in file.old_tests}
        namesakes = [
            test for test in file.new_tests if test.key == old.key and (test.key, test.text) not in unchanged
        ] or [test for test in self._arrivals if test.name == old.name]
        nearest = sorted(namesakes or self._arrivals, key=lambda test: test.path != file.path)[:_SUCCESSORS]
        best = max(nearest, key=lambda test: _similarity(old, test), default=None)
        return best if best and (namesakes or _similarity(old, best) >= _SIMILAR) else None

    def _indirect(self, rewrite: Rewrite, test: Declared | None) -> Rewrite:
        """Show the edit to a fixture, snapshot or data file that best fits the test and its failure."""
        edits = [
            (file, hunk)
            for file in sorted(self._files, key=lambda file: file.only_adds_tests)
            for hunk in file.hunks or [Hunk(range(0), range(0))]
        ][:_EDITS]
        if not edits:
            return rewrite
        file, hunk = max(edits, key=lambda edit: _likelihood(edit[0], edit[1], rewrite, test))
        if file.file.is_binary:
            states = (file.file.before, file.file.after)
            before, after = (
                f"(a binary file of {len(each.data):,} bytes)" if each else "" for each in states
            )
            return replace(rewrite, path=file.path, before=before, after=after)
        entry = _snapshot_entry(file, hunk)
        hunks = [each for each in file.hunks if _snapshot_entry(file, each) == entry] if entry else [hunk]
        before, after = _sides(file.old_lines, file.new_lines, hunks)
        line = min(hunks[0].new.start + 1, len(file.new_lines)) or None
        return replace(rewrite, path=file.path, line=line, before=before, after=after)


def _numbered(reported: str) -> tuple[int, str]:
    """Split a name in a report into which of its namesakes it is, from 1, and the name that they share."""
    found = re.match(r"#([1-9]\d{0,8}) ", reported)
    return (int(found[1]), reported[found.end() :]) if found else (1, reported)


def _mention(test: Declared, failure: str) -> tuple[bool, int]:
    """How clearly a failure points at a test: whether at one of its lines, and by how long a path."""
    name = test.path.rpartition("/")[2]
    place = rf"(?<![\w.-])({re.escape(test.path)}|(?<!/){re.escape(name)}):(\d{{1,9}})"
    found = re.findall(place, failure)
    return max(((int(line) in test.numbers, len(path)) for path, line in found), default=(False, 0))


def _words(*texts: str) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts)))


def _similarity(old: Declared, new: Declared) -> float:
    """How alike two tests are apart from their names, from 0 to 1."""
    sides = (re.findall(r"\w+", test.text.replace(test.name, "", 1))[:500] for test in (old, new))
    return SequenceMatcher(None, next(sides), next(sides), autojunk=False).ratio()


def _snapshot_entry(file: EditedFile, hunk: Hunk) -> str:
    """The name of the snapshot that holds an edit, or "" in any other kind of file."""
    is_snapshot = file.old_path.endswith((".snap", ".ambr", ".snapshot"))
    above = reversed(range(hunk.old.start + bool(hunk.old) if is_snapshot else 0))
    found = next(filter(None, (_SNAPSHOT_ENTRY.match(file.old_lines[index]) for index in above)), None)
    return (found[1] or found[2]) if found else ""


def _likelihood(file: EditedFile, hunk: Hunk, rewrite: Rewrite, test: Declared | None) -> tuple[int, ...]:
    """Rank an edit as the reason why a test passes now. Earlier signs outweigh later ones."""
    removed = _words(*file.old_lines[hunk.old.start : hunk.old.stop])
    added = _words(*file.new_lines[hunk.new.start : hunk.new.stop])
    name, said = _words(rewrite.test), _words(rewrite.test, rewrite.failure)
    entry = _words(_snapshot_entry(file, hunk))
    in_another_test = any(hunk.old.start + 1 in each.numbers for each in file.old_tests)
    used = said | _words(test.text if test else "")
    return (
        not file.only_adds_tests,
        len(entry) if entry <= name else -1,
        not in_another_test,
        len((removed ^ added) & said) + 2 * (stem_of(file.old_path) in used),
        len(removed & used),
    )


def _sides(old: Sequence[str], new: Sequence[str], hunks: Sequence[Hunk]) -> tuple[str, str]:
    """The edited lines before and after. Lines that were only added or removed get their neighbours."""
    before: set[int] = set()
    after: set[int] = set()
    for hunk in hunks:
        margin = int(not (hunk.old and hunk.new))
        before.update(range(max(0, hunk.old.start - margin), min(len(old), hunk.old.stop + margin)))
        after.update(range(max(0, hunk.new.start - margin), min(len(new), hunk.new.stop + margin)))
    return _show(old, before), _show(new, after)


def _show(lines: Sequence[str], indexes: set[int] | None = None) -> str:
    """Join these lines, by default all, and mark where some are left out."""
    order = range(len(lines)) if indexes is None else sorted(indexes)
    shown = textwrap.dedent("\n".join(lines[index] for index in order)).split("\n")
    gaps = [position and index != order[position - 1] + 1 for position, index in enumerate(order)]
    text = "\n".join(f"…\n{line}" if gap else line for line, gap in zip(shown, gaps, strict=False))
    return storable(text.strip("\n"), _LENGTH)
