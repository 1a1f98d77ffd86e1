"""`rice-factor backup` and `rice-factor restore`."""

from pathlib import Path

import click
from django.utils import timezone

from executor.text import counted
from ricefactor.cli.boot import require_own_database
from ricefactor.cli.output import inherited, json_option, print_json, reporting_refusals
from ricefactor.ops.backup.actions import Manifest, create_backup, missing_screenshots, restore_backup
from ricefactor.screenshots.files import NOT_SHARED


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path), default=".")
@json_option
def backup_command(file: Path, as_json: bool) -> None:
    """Write the database, screenshots and secret key to FILE, or to a dated file if it is a folder.

    The server may be running. Repositories are not included. Keep the file as safe as the installation.
    """
    as_json = as_json or bool(inherited("as_json"))
    if file.is_dir():
        file /= f"rice-factor-{timezone.now():%Y%m%d-%H%M%S}.zip"
    with reporting_refusals(as_json):
        require_own_database()
        manifest = create_backup(file)
        lacking = missing_screenshots(file)
        warning = f"The backup lacks {counted(lacking, 'screenshot')}. {NOT_SHARED}"
        _answer(as_json, "Wrote {contents} to {path}.", file, manifest, [warning] if lacking else [])
    if lacking:
        raise SystemExit(1)


@click.command("restore")
@click.argument("file", type=click.Path(path_type=Path))
@json_option
def restore_command(file: Path, as_json: bool) -> None:
    """Load a backup into an empty installation, on either database."""
    as_json = as_json or bool(inherited("as_json"))
    with reporting_refusals(as_json):
        require_own_database()
        _answer(as_json, "Restored {contents} from {path}.", file, *restore_backup(file))


def _answer(as_json: bool, text: str, file: Path, manifest: Manifest, warnings: list[str]) -> None:
    rows, path = sum(manifest.rows.values()), file.resolve()
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)
    if as_json:
        facts = manifest.model_dump(include={"release", "created_at", "files"})
        print_json({"path": path, "rows": rows, **facts, "warnings": warnings})
    else:
        click.echo(
            text.format(contents=f"{counted(rows, 'row')} and {counted(manifest.files, 'file')}", path=path)
        )
