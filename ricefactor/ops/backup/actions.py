"""Making a backup, and restoring one."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]
from django.conf import settings
from django.core.exceptions import ValidationError as BadValue
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import DatabaseError
from django.utils import timezone
from pydantic import BaseModel, ValidationError

from executor.code import replace_file
from ricefactor.lib import environment
from ricefactor.lib.errors import Refusal
from ricefactor.ops.backup import files, tables
from ricefactor.screenshots.models import Screenshot

_FORMAT = 1
_MANIFEST, _SECRET_KEY = "manifest.json", "secret_key"


class Manifest(BaseModel):
    """What a backup holds."""

    format: int
    release: str
    created_at: datetime
    migrations: list[tables.Migration]
    rows: dict[str, int]
    files: int


def create_backup(path: Path) -> Manifest:
    """Write a new file that only its owner can read. Servers and workers may keep running."""
    if os.path.lexists(path):
        raise Refusal("FILE_EXISTS", f"{path} exists already; a backup never replaces a file.")
    with (
        _explaining("BACKUP_FAILED", f"{path} was not written"),
        tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as draft,
    ):
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=3) as archive:
            manifest = _fill(archive, Path(draft.name).resolve())
        draft.flush()
        os.fsync(draft.fileno())
        os.rename(draft.name, path)
        Path(draft.name).touch()  # The context manager expects a file to remove.
    return manifest


def missing_screenshots(path: Path) -> int:
    """Count the screenshots that existed before the backup but are not in it."""
    with ZipFile(path) as archive:
        held, manifest = set(archive.namelist()), _read_manifest(archive, path)
    names = Screenshot.objects.filter(created_at__lt=manifest.created_at).values_list("file", flat=True)
    return sum(
        f"storage/{name}" not in held and not default_storage.exists(name) for name in names.iterator()
    )


def restore_backup(path: Path) -> tuple[Manifest, list[str]]:
    """Load a backup into an unused installation, and migrate it. Also returns warnings.

    The rows go in last and in one transaction, so after a failure it can simply be run again.
    """
    with _explaining("RESTORE_FAILED", "Nothing was restored to the database"), _open(path) as archive:
        manifest = _read_manifest(archive, path)
        wanted = tables.tables_of(manifest.migrations)
        if used := tables.tables_in_use():
            raise Refusal(
                "NOT_EMPTY",
                f"This installation has data (in {', '.join(sorted(used)[:3])}), and a restore never "
                "overwrites. Point RICEFACTOR_HOME and DATABASE_URL at new places.",
            )
        files.check_room(archive)
        files.restore_files(archive)
        warnings = _restore_secret_key(archive.read(_SECRET_KEY))
        tables.create_empty(manifest.migrations)
        with tables.loading(wanted.values()):
            for name, table in wanted.items():
                _load(archive, name, table, manifest.rows[name])
    call_command("migrate", verbosity=0, interactive=False)
    return manifest, warnings


def _fill(archive: ZipFile, draft: Path) -> Manifest:
    rows, created_at = {}, timezone.now()
    with tables.snapshot():
        migrations = tables.applied_migrations()
        if not migrations:
            raise Refusal("NO_INSTALLATION", "There is nothing here; check RICEFACTOR_HOME and DATABASE_URL.")
        for name, table in tables.tables_of(migrations).items():
            with archive.open(_member(name), "w", force_zip64=True) as out:
                rows[name] = tables.dump(table, out)
    # Add the files after the rows, so that every file that a row names is included.
    manifest = Manifest(
        format=_FORMAT,
        release=version("ricefactor"),
        created_at=created_at,
        migrations=migrations,
        rows=rows,
        files=files.add_files(archive, ignored=draft),
    )
    archive.writestr(_SECRET_KEY, settings.SECRET_KEY)
    archive.writestr(_MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


@contextmanager
def _open(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise BadZipFile(f"{damaged} fails its checksum")
            yield archive
    except (BadZipFile, zlib.error, EOFError, KeyError, ValidationError, NotImplementedError) as error:
        cause = str(error).splitlines()[0] if str(error) else "it is cut off"
        raise Refusal("BAD_BACKUP", f"{path} is damaged, or is not a Rice Factor backup: {cause}") from None


def _read_manifest(archive: ZipFile, path: Path) -> Manifest:
    class Versioned(BaseModel):
        format: int

    text = archive.read(_MANIFEST)
    if Versioned.model_validate_json(text).format != _FORMAT:
        raise Refusal("BACKUP_TOO_NEW", f"{path} was made by a later release; upgrade Rice Factor.")
    return Manifest.model_validate_json(text)


def _restore_secret_key(key: bytes) -> list[str]:
    path = settings.RICEFACTOR_HOME / "secret_key"
    replace_file(path, key)
    path.chmod(0o600)
    settings.SECRET_KEY = key.decode()  # The migrations that follow may encrypt what they upgrade.
    if environment.text("RICEFACTOR_SECRET_KEY", key.decode()) == key.decode():
        return []
    return [
        f"RICEFACTOR_SECRET_KEY differs from the backup's key, which is now in {path}. Use that one, or "
        "everyone is signed out and whatever was encrypted with it cannot be read."
    ]


def _load(archive: ZipFile, name: str, table: tables.Table, expected: int) -> None:
    with _explaining("RESTORE_FAILED", f"Nothing was restored, as {name} did not load"):
        with archive.open(_member(name)) as lines:
            loaded = tables.load(table, lines)
        if loaded != expected:
            raise BadZipFile(f"{name} has {loaded} rows instead of {expected}")


def _member(table: str) -> str:
    return f"database/{table}.jsonl"


@contextmanager
def _explaining(code: str, outcome: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, BadValue, DatabaseError, BotoCoreError, ClientError) as error:
        raise Refusal(code, f"{outcome}: {' '.join(str(error).split())}") from None
