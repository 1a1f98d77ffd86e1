"""Says what each role may write. It goes by what changed in the clone, whatever the agent reports."""

from collections.abc import Sequence

from executor.cheats.configuration import configuration_change
from executor.checks.testing import is_test_file
from executor.code.change import Change, FileState
from executor.code.files import SYMLINK
from executor.text import is_utf8, name_some
from recipes.changes import readable
from recipes.errors import FixableError, WriteLimitError
from recipes.files import is_under

MAX_FILE_BYTES = 1_000_000
MAX_FILES = 1000


def require_inside(role: str, step: Change, folders: Sequence[str] = ()) -> None:
    """Refuse a step that writes outside `folders`, or makes a link, which could lead outside."""
    if outside := [path for path in step.paths if not is_under(path, *folders)]:
        where = f"outside the allowed folder ({', '.join(folders) or 'it may write nothing'})"
        if role != "test_generator" and (frozen := [path for path in _frozen(step) if path in outside]):
            raise _breach(role, f"changed frozen tests or their configuration, {where}: {name_some(frozen)}")
        raise _breach(role, f"wrote {where}: {name_some(outside)}")
    for path, state in step.after.items():
        if state and state.mode == SYMLINK:
            where = "could lead outside the allowed folder"
            raise _breach(role, f"wrote {path!r}, which is a symbolic link, and {where}")


def require_text(change: Change) -> None:
    """Refuse work that holds anything but ordinary text files, or too many of them."""
    if len(change.paths) > MAX_FILES:
        raise FixableError(f"The work has more than {MAX_FILES} files.")
    for path, state in change.after.items():
        if state and (problem := _why_not_text(path, state)):
            raise FixableError(f"{path!r} {problem}.")


def require_own_side(role: str, step: Change, test_patterns: Sequence[str]) -> None:
    """Refuse a step in which the test writer changes code, or another role changes the tests."""
    if role == "test_generator":
        if others := [path for path in step.paths if not is_test_file(path, test_patterns)]:
            raise _breach(role, f"wrote outside the repository's tests: {name_some(others)}")
    elif frozen := _frozen(step, test_patterns):
        raise _breach(role, f"changed frozen tests or their configuration: {name_some(frozen)}")


def _frozen(step: Change, test_patterns: Sequence[str] = ()) -> list[str]:
    """Return the paths where the step changes a test, or a setting of the tests."""
    before, after = readable(step.before), readable(step.after)

    def changes_settings(path: str) -> bool:
        finding = configuration_change(path, before.get(path, ""), after.get(path, ""))
        return finding is not None and finding.kind == "test_config"

    return [path for path in step.paths if is_test_file(path, test_patterns) or changes_settings(path)]


def _why_not_text(path: str, state: FileState) -> str:
    if state.mode == SYMLINK:
        return "is a symbolic link"
    if not path.isprintable():
        return "has control characters in its name"
    if len(state.data) > MAX_FILE_BYTES:
        return f"is larger than {MAX_FILE_BYTES:,} bytes"
    return "is a binary file, or is not UTF-8" if b"\0" in state.data or not is_utf8(state.data) else ""


def _breach(role: str, what: str) -> WriteLimitError:
    return WriteLimitError(f"The {role.replace('_', ' ')} {what}.")
