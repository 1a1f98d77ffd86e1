"""`rice-factor import`."""

from collections.abc import Iterator

import click

from executor.text import counted
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.imports.actions import Report, import_project


@click.command("import")
@click.option(
    "--trust-approvals",
    is_flag=True,
    help="Approve, in your name and as it stands now, whatever the project had approved.",
)
@pass_invocation
def import_command(call: Invocation, trust_approvals: bool) -> None:
    """Bring in an existing rice-factor project: its artifacts, stored diffs and test lock."""
    report = import_project(call.actor, call.repository(), trust_approvals)
    call.answer(report, "\n".join(_lines(report, trust_approvals)), ok=not report.damaged)


def _lines(report: Report, trusted: bool) -> Iterator[str]:
    for entry in report.imported:
        yield f"{entry.id}  {entry.status:<9} {entry.type}: {entry.title}"
    yield f"Imported {counted(len(report.imported), 'artifact')}; {len(report.existing)} already here."
    if report.locked_tests is not None:
        yield f"The test lock is in force, on {counted(report.locked_tests, 'file')}."
    entries = [*report.imported, *report.existing]
    if trusted:
        approved = sum(bool(entry.old_approvals) and entry.status == "approved" for entry in entries)
        yield f"With the old approvals trusted, {counted(approved, 'artifact')} can be run."
    elif any(entry.old_approvals and entry.status == "pending" for entry in entries):
        yield "Old approvals are shown as history only. To make them count, run again with --trust-approvals."
    yield from (f"Warning: {warning}" for warning in report.warnings)
    yield from (
        f"Not imported, and left as it is: {problem.path}: {problem.message}" for problem in report.damaged
    )
