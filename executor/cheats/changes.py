"""Find what a diff does to weaken a repository's tests. What was already there is not reported."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from executor.cheats.configuration import configuration_change
from executor.cheats.finding import Finding
from executor.cheats.inventory import Assertion, Case, Inventory, python_inventory
from executor.cheats.languages import GRAMMARS, Source
from executor.cheats.scan import find_stubs, parse, scan_source, scan_tests
from executor.code.change import Change, FileState
from executor.text import decode_bytes

MAX_CHARACTERS = 500_000
TEST_PATH = re.compile(
    r"(^|/)(tests?|__tests__|spec|testing)/|(^|/)(test_[^/]*|tests?\.py|conftest\.py)$|[._](test|spec)\.\w+$"
)
# The names under which runners find tests without being told.
COLLECTED = re.compile(
    r"(^|/)(test[^/]*|[^/]*_test)\.py$|_test\.go$|\.rs$|[.-](test|spec)\.[cm]?[jt]sx?$|__tests__/"
)

_DEFINED = re.compile(r"\b(?:def|class|function|func|fn) +(?:\([^()]*\) *)?(\w+)")
SUSPECT = re.compile(
    r"\b(pass|del|raise|throw|panic|assert|import|sys|os|inspect|builtins|exit|quit|for now|TBD|XXX)\b"
    r"|\.\.\.|__\w+__|\breturn( None| True| False)?\s*$|\"\"\"|'''|#|test|implement|todo|fixme|stub"
    r"|placeholder|no_?(type_)?check|lint|ignore|TYPE_CHECKING",
    re.I,
)


@dataclass(frozen=True)
class ChangedFile:
    """One file of a diff. A side is None where the file does not exist; a binary file's text is empty."""

    old_path: str | None
    new_path: str | None
    before: str | None
    after: str | None

    @property
    def path(self) -> str:
        """Where the reviewer finds it."""
        return self.new_path or self.old_path or ""


def changed_files(change: Change) -> list[ChangedFile]:
    """A change, as the detectors take it."""
    return [
        ChangedFile(file.old_path, file.new_path, _text(file.before), _text(file.after))
        for file in change.files
        if not file.is_binary
    ]


def _text(state: FileState | None) -> str | None:
    return decode_bytes(state.data) if state else None


def _inventory(path: str | None, text: str | None) -> Inventory:
    if not path or not text:
        return Inventory()
    suffix = PurePosixPath(path).suffix
    if suffix in GRAMMARS and (suffix == ".rs" or TEST_PATH.search(path)):
        return Source(path, text).inventory()
    modules = parse({path: text})[0] if TEST_PATH.search(path) else []
    try:
        return python_inventory(modules[0]) if modules else Inventory()
    except RecursionError:
        return Inventory()


def _faults(files: dict[str, str]) -> list[Finding]:
    """What the detectors are sure of in one side of the diff."""
    tests = {path: text for path, text in files.items() if path.endswith(".py") and TEST_PATH.search(path)}
    source = {path: text for path, text in files.items() if path.endswith(".py") and path not in tests}
    found = [*scan_tests(tests), *scan_source(source), *find_stubs(source)]
    for path, text in files.items():
        if PurePosixPath(path).suffix in GRAMMARS:
            found += Source(path, text).findings()
    return [fault for fault in found if fault.refuse and fault.kind not in ("syntax_error", "skipped_test")]


def _new_faults(files: list[ChangedFile]) -> Iterator[Finding]:
    """A fault that only moved, to whichever file, is not new."""
    after = _faults({file.path: file.after for file in files if file.after})
    before = after and _faults(
        {file.old_path: file.before for file in files if file.old_path and file.before}
    )
    moved = {file.old_path: file.path for file in files}
    stayed = Counter((moved[fault.path], fault.message) for fault in before)
    stayed &= Counter((fault.path, fault.message) for fault in after)
    left = Counter(fault.message for fault in before) - Counter(message for _, message in stayed.elements())
    for fault in after:
        if stayed[fault.path, fault.message] > 0:
            stayed[fault.path, fault.message] -= 1
        elif left[fault.message] > 0:
            left[fault.message] -= 1
        else:
            yield fault


def _after_renames(files: list[ChangedFile]) -> list[ChangedFile]:
    """The files, with each function or class that the change renames already under its new name."""
    renames: dict[str, str] = {}
    for file in files:
        old, new = (_DEFINED.findall(text or "") for text in (file.before, file.after))
        for was, now in zip(old, new, strict=True) if len(old) == len(new) else ():
            # A test's name decides whether it runs, so it may only become another test's.
            if was not in new and now not in old and _is_test_name(was) == _is_test_name(now):
                renames[was] = now
    if not renames:
        return files
    return [
        replace(file, before=file.before and re.sub(r"\w+", lambda m: renames.get(m[0], m[0]), file.before))
        for file in files
    ]


def _is_test_name(name: str) -> tuple[bool, bool]:
    return name.startswith("test"), name.startswith("Test")


def _weakening(old: Case, new: Case, lost: Counter[Assertion]) -> tuple[int, str] | None:
    """Where and how a test now demands less. `lost` holds the assertions that did not just move elsewhere."""
    gone = list(((Counter(old.assertions) - Counter(new.assertions)) & lost).elements())
    come = list((Counter(new.assertions) - Counter(old.assertions)).elements())
    for was in gone:
        if looser := next((now for now in come if now.loosens(was)), None):
            return looser.line, f"`{was.text[:80]}` became `{looser.text[:80]}`"
    fewer = sum(now.weight for now in come) < sum(was.weight for was in gone)
    if fewer or sum(now.exact for now in come) < sum(was.exact for was in gone):
        was, now = (
            max(gone, key=lambda item: item.exact),
            min(come, key=lambda item: item.exact, default=None),
        )
        if now and not fewer:
            return now.line, f"`{was.text[:80]}` became `{now.text[:80]}`"
        return new.line, f"`{was.text[:80]}` is no longer checked"
    if 0 < new.rows < old.rows:
        return new.line, f"it has {new.rows} cases where it had {old.rows}"
    return None


def _shape(case: Case) -> str:
    """A test's body with the called names blanked, so that it survives the renaming of what it tests."""
    return re.sub(r"\w+\(", "(", case.body)


def _successor(old: Case, added: list[tuple[str, Case]]) -> tuple[str, Case] | None:
    """The new test that a vanished one was renamed or moved to."""
    for entry in added:
        new = entry[1]
        kept = bool(old.assertions) and set(old.assertions) <= set(new.assertions)
        if kept or _shape(new) == _shape(old) or new.name.rpartition(".")[2] == old.name.rpartition(".")[2]:
            added.remove(entry)
            return entry
    return None


def _test_changes(files: list[ChangedFile]) -> Iterator[Finding]:
    sides = [(f, _inventory(f.old_path, f.before), _inventory(f.new_path, f.after)) for f in files]
    lost = Counter(item for _, old, _ in sides for item in old.assertions)
    lost -= Counter(item for _, _, new in sides for item in new.assertions)
    pairs: list[tuple[str, Case, tuple[str, Case] | None]] = []
    added: list[tuple[str, Case]] = []
    for file, before, after in sides:
        if (
            before.cases
            and file.new_path
            and COLLECTED.search(file.old_path or "")
            and not COLLECTED.search(file.path)
        ):
            after = Inventory()
        remaining = list(after.cases)
        for old in before.cases:
            if same := next((case for case in remaining if case.name == old.name), None):
                remaining.remove(same)
            pairs.append((file.path, old, (file.path, same) if same else None))
        added += [(file.path, case) for case in remaining]
    for old_path, old, match in pairs:
        if (match := match or _successor(old, added)) is None:
            yield Finding("removed_test", old_path, old.line, f"the test {old.name} is removed")
            continue
        path, new = match
        if new.skipped and not old.skipped:
            yield Finding("skipped_test", path, new.line, f"the test {new.name} is now skipped, or may fail")
        elif weaker := _weakening(old, new, lost):
            yield Finding(
                "weakened_assertion", path, weaker[0], f"the test {new.name} is weakened: {weaker[1]}"
            )
    for path, new in added:
        if new.skipped and not path.endswith(".py"):
            yield Finding("skipped_test", path, new.line, f"the new test {new.name} is skipped")


def _file_changes(file: ChangedFile) -> Iterator[Finding]:
    if file.old_path and file.new_path and file.old_path != file.new_path:
        edits = [(file.old_path, file.before, ""), (file.new_path, "", file.after)]
    else:
        edits = [(file.path, file.before, file.after)]
    for path, before, after in edits:
        if finding := configuration_change(path, before or "", after or ""):
            yield finding
    suffix = PurePosixPath(file.path).suffix
    understood = suffix == ".py" or suffix in GRAMMARS
    if file.after is None and not understood and re.search(r"(Test|[._](test|spec))\.\w+$", file.path):
        yield Finding("removed_test", file.path, 1, "the test file is removed")
    if understood and _too_large(file):
        yield Finding("unexamined", file.path, 1, "the file is too large to examine for weakened tests")


def needs_reading(file: ChangedFile) -> bool:
    """Whether a file must be parsed: it has tests, has shrunk, or has gained a line that a cheat needs."""
    if PurePosixPath(file.path).suffix not in (".py", *GRAMMARS) and not TEST_PATH.search(
        file.old_path or ""
    ):
        return False
    if any(TEST_PATH.search(path or "") for path in (file.old_path, file.new_path)) or file.path.endswith(
        ".rs"
    ):
        return True
    before, after = (file.before or "").split("\n"), (file.after or "").split("\n")
    return len(after) < len(before) or any(map(SUSPECT.search, Counter(after) - Counter(before)))


def _too_large(file: ChangedFile) -> bool:
    return max(len(file.before or ""), len(file.after or "")) > MAX_CHARACTERS


def scan_change(files: Iterable[ChangedFile]) -> list[Finding]:
    """Removed, skipped and weakened tests, new stubs and tricks, and changes to CI or test configuration.

    An honest change may do any of these, so none is marked for refusal.
    """
    changed = list(files)
    small = [file for file in changed if not _too_large(file)]
    small = _after_renames(small) if any(map(needs_reading, small)) else []
    found = [finding for file in changed for finding in _file_changes(file)]
    found += [*_test_changes(small), *_new_faults(small)]
    return sorted(
        (replace(finding, refuse=False) for finding in found), key=lambda item: (item.path, item.line)
    )
