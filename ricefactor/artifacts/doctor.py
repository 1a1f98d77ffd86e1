"""What `rice-factor doctor` says about the language servers that refactors use."""

from collections.abc import Iterator

from django.conf import settings

from executor.code import capability_table
from ricefactor.lib.findings import Finding

_SERVED = {"typescript": "JavaScript and TypeScript", "go": "Go", "rust": "Rust"}


def findings() -> Iterator[Finding]:
    """One for each server."""
    for row in capability_table(settings.RICEFACTOR_HOME):
        if languages := _SERVED.get(row.language):
            detail = f"{languages} refactors use {row.engine}."
            fix = f"Install the language server with `{row.install}`." if row.install else ""
            yield Finding(f"Refactor {row.language}", not row.install, detail, fix)
