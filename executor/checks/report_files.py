"""The report files that a check's command writes. They come from unapproved code, so they are distrusted."""

from pathlib import Path

from executor.code.errors import ExecutorError

MAX_BYTES = 64 * 2**20
MAX_FILES = 5000


class ReportError(ExecutorError):
    """A report is missing, or cannot be read."""

    code = "REPORT_UNREADABLE"


def _matching(folder: Path, pattern: str) -> list[Path]:
    """Plain files inside the copy. A link could lead to any file of this machine."""
    inside = folder.resolve()
    return [
        path
        for path in sorted(folder.glob(pattern))
        if path.is_file() and path.resolve().is_relative_to(inside)
    ]


def remove_reports(folder: Path, pattern: str) -> None:
    """Delete the reports before a run, so that a committed or earlier one is never read as its result."""
    for path in _matching(folder, pattern) if pattern else ():
        path.unlink()


def read_reports(folder: Path, pattern: str) -> dict[str, bytes]:
    """The contents of each file that `pattern` matches, by its path in the copy."""
    paths = _matching(folder, pattern)
    if not paths:
        raise ReportError(f"The command wrote no report at {pattern}.")
    if len(paths) > MAX_FILES or sum(path.stat().st_size for path in paths) > MAX_BYTES:
        raise ReportError(
            f"The report {pattern} is over the limit of {MAX_BYTES // 2**20} MiB in {MAX_FILES:,} files."
        )
    if empty := next((path for path in paths if not path.stat().st_size), None):
        raise ReportError(f"The report {empty.relative_to(folder)} is empty.")
    try:
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    except OSError as error:
        raise ReportError(f"The report {pattern} cannot be read: {error.strerror}.") from None
