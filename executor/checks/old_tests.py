"""Running the base's tests, as they were written, on a change's code."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath

from executor.cheats.languages import GRAMMARS, Source
from executor.checks.edited_files import EditedFile, stem_of
from executor.checks.expectations import Expectations, Rewrite
from executor.checks.junit import Outcomes, Results, having, proving_tests
from executor.checks.selecting import Selectable, run_selected
from executor.checks.testing import SuiteRun, is_test_file, run_suite
from executor.checks.workspace import Workspace
from executor.code.change import Change, FileChange
from executor.code.files import read_state
from executor.text import counted, is_utf8, name_some

#: This many rewritten tests get their old and new expectations.
MOST_DESCRIBED = 100
#: With more edited test files than this, the whole check runs.
_MOST_SELECTED = 200
#: This much of a command's output explains a missing report, or a file that did not load.
_OUTPUT_TAIL = 1_500


@dataclass(frozen=True)
class Outcome:
    """What the old tests showed. If `problem` says what is not known, there may be more rewritten tests."""

    rewritten: list[Rewrite] = field(default_factory=list)
    problem: str = ""


class OldTests:
    """The tests of the base that a change has edited. `base` holds their outcomes before the change."""

    def __init__(self, change: Change, patterns: Sequence[str], base: Outcomes) -> None:
        self._patterns, self._base = patterns, base
        code: list[FileChange] = []
        self._files: list[EditedFile] = []
        for file in change.files:
            was_test = is_test_file(file.old_path or file.path, patterns)
            if was_test and is_test_file(file.path, patterns):
                self._files.append(EditedFile(file))
            elif was_test:  # It is code now, and the old tests still need it where it was.
                self._files.append(EditedFile(replace(file, new_path=None, after=None)))
                code += [] if change.before[file.path] else [replace(file, old_path=None, before=None)]
            elif (restored := _with_old_modules(file)) != file:
                self._files.append(EditedFile(replace(restored, before=restored.after, after=file.after)))
                is_same = (restored.old_path, restored.before) == (restored.new_path, restored.after)
                code += [] if is_same else [restored]
            else:
                code.append(file)
        #: The change without its edits to tests, fixtures, snapshots and test data.
        self.change = Change(tuple(code))
        self._expectations = Expectations(self._files, base)

    @cached_property
    def _edited(self) -> list[EditedFile]:
        """The files whose edits may alter what this check's old tests do."""
        return [file for file in self._files if not (file.only_adds_tests or self._is_foreign(file))]

    def _is_foreign(self, file: EditedFile) -> bool:
        """Whether a file holds only tests that this check does not run."""
        stem = stem_of(file.old_path)
        return file.is_test_module and not any(stem in name or any(file.fits(name)) for name in self._base)

    @property
    def may_be_rewritten(self) -> bool:
        """Whether the change alters both code and existing tests. This needs no test report."""
        return bool(self.change.files) and not all(file.only_adds_tests for file in self._files)

    @property
    def need_running(self) -> bool:
        """Whether any of them could fail as it was written. A change that only adds tests needs no run."""
        could_fail = self.change.files or "failed" in self._base.values()
        return bool(self._base and could_fail and self._edited)

    def run(
        self, space: Workspace, check: Selectable, broken: Container[str],
        *, log: Callable[[str], None], cancelled: Callable[[], bool],
    ) -> Outcome:  # fmt: skip
        """Run them in a workspace that holds `change`.

        `broken` has the tests that failed, or were not reached, when the change's own tests ran.
        """
        outcome = self._run(space.past_load_errors(), check, broken, log, cancelled)
        first, rest = outcome.rewritten[:MOST_DESCRIBED], outcome.rewritten[MOST_DESCRIBED:]
        return replace(outcome, rewritten=[*map(self._expectations.describe, first), *rest])

    def _run(
        self, space: Workspace, check: Selectable, broken: Container[str],
        log: Callable[[str], None], cancelled: Callable[[], bool],
    ) -> Outcome:  # fmt: skip
        def run_in(copy: Workspace, files: Sequence[str]) -> SuiteRun:
            if files:
                return run_selected(copy, check, files, log=log, cancelled=cancelled)
            whole = replace(check.suite, coverage="")
            return run_suite(copy, whole, log=log, cancelled=cancelled, retry=False)

        files = self._selection(space) if check.select else []
        first = run_in(space, files)
        outcome = self._read(first, broken)
        if cancelled() or not (outcome.rewritten or (files and outcome.problem)):
            return outcome
        # A second run rules out a flaky test. It is of the whole check if the selection may be to blame.
        is_plain = not outcome.problem and all(
            self._expectations.is_edited(each.test, each.failure) for each in outcome.rewritten
        )
        with space.fresh_copy() as fresh:
            second = run_in(fresh, files if is_plain else [])
        if first.results is None:
            return self._read(second, broken)
        if second.results is None:
            return outcome
        passed = {
            name for run in (first, second) if run.results for name in having(run.results.outcomes, "passed")
        }
        again = self._read(second, broken)
        return replace(again, rewritten=[each for each in again.rewritten if each.test not in passed])

    def _selection(self, space: Workspace) -> list[str]:
        """The test files that the edits can reach, or none if only the whole check can tell."""
        files = set()
        for file in self._edited:
            path = PurePosixPath(file.old_path)
            owner = str(path.parent.parent / path.stem) + (".py" if path.suffix == ".ambr" else "")
            if path.parent.name == "__snapshots__" and owner in space.paths:
                files.add(owner)
            elif file.is_test_module and is_test_file(file.old_path, self._patterns):
                files.add(file.old_path)
            else:
                return []
        return sorted(files) if len(files) <= _MOST_SELECTED and not self._is_shared(space, files) else []

    def _is_shared(self, space: Workspace, files: set[str]) -> bool:
        """Whether another test file names one of these, and so may import from it."""
        names = "|".join(re.escape(PurePosixPath(path).stem) for path in files)
        mention = re.compile(rf"(?<!\w)(?:{names})(?!\w)".encode(errors="replace"))
        others = (
            read_state(space.folder, path)
            for path in space.paths
            if path not in files and path.endswith((".py", *GRAMMARS)) and is_test_file(path, self._patterns)
        )
        return any(state and mention.search(state.data) for state in others)

    def _read(self, run: SuiteRun, broken: Container[str]) -> Outcome:
        output = run.output[-_OUTPUT_TAIL:].strip()
        if run.results is None:
            ending = f"The command {run.failure}." if run.failure else ""
            return Outcome(
                problem=f"On the new code, the old tests wrote no report. {ending}\n{output}".strip()
            )
        found = {each.test: each for each in self._failures(run.results, broken)}
        for name, each in found.items():
            # Some reports, such as Go's, leave out the compiler's message.
            if each.did_not_load and each.failure.count("\n") < 3:
                found[name] = replace(each, failure=f"{output}\n\n{each.failure}".strip())
        unseen = [
            name
            for name in having(self._base, "passed")
            if run.results.outcomes.get(name) not in ("passed", "failed")
            and name not in found
            and self._expectations.is_edited(name)
        ]
        problem = f"Nothing is known of {counted(len(unseen), 'edited test')}: {name_some(unseen)}."
        if not unseen:
            problem = "" if run.process.ending == "exited" else f"The run of the old tests {run.failure}."
        return Outcome(list(found.values()), problem)

    def _failures(self, results: Results, broken: Container[str]) -> Iterator[Rewrite]:
        edits, base = self._expectations, self._base
        others = {name: each for name, each in results.outcomes.items() if each != "failed" or name in base}
        for name, message in results.messages.items():
            # One failure can stand for all the tests of a file or a group.
            blocked = [] if name in base else proving_tests({**others, name: "failed"}, base)
            blocked = [test for test in blocked if others.get(test) != "failed"]
            edited = [test for test in blocked if edits.is_edited(test)]
            for test in edited:
                yield Rewrite(test, message, did_not_load=True)
            # A test that fails with the change's own tests too, and was left alone, is simply broken.
            is_mended = name not in broken and (not blocked or any(test not in broken for test in blocked))
            if not edited and (is_mended or edits.is_edited(name, message)):
                yield Rewrite(
                    name,
                    message,
                    did_not_load=name in results.unloaded or bool(blocked),
                    failed_on_base=base.get(name) == "failed",
                )


def _with_old_modules(file: FileChange) -> FileChange:
    """Put a Rust file's old `#[cfg(test)]` modules in the place of its new ones."""
    if not (file.path.endswith(".rs") and file.before and file.after):
        return file
    old, new = file.before.data, file.after.data
    if not (b"cfg(test)" in old and is_utf8(old) and is_utf8(new)):
        return file
    before, after = _test_modules(old), _test_modules(new)
    for name, span in reversed(after.items()):
        new = new[: span.start] + (old[before.pop(name)] if name in before else new[span]) + new[span.stop :]
    new += b"".join(b"\n" + old[span] + b"\n" for span in before.values())
    return replace(file, after=replace(file.after, data=new))


def _test_modules(source: bytes) -> dict[bytes, slice]:
    """Where each test module is in Rust source, by its name."""
    found = {}
    for node in Source("lib.rs", source.decode()).root.named_children:
        first, is_test = node, False
        while (previous := first.prev_named_sibling) and previous.type == "attribute_item":
            first, is_test = previous, is_test or previous.text == b"#[cfg(test)]"
        name = node.child_by_field_name("name")
        if node.type == "mod_item" and is_test and name and name.text:
            found[name.text] = slice(first.start_byte, node.end_byte)
    return found
