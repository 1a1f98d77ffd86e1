"""The files in a backup: those in Django's storage, and those in RICEFACTOR_HOME."""

import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage

from ricefactor.lib.errors import Refusal

_STORAGE, _HOME = "storage", "home"
# Names in RICEFACTOR_HOME to skip: the backup has them in another form, or they are rebuilt when needed.
_LEFT_OUT = (
    *("db.sqlite3*", "screenshots", "secret_key"),
    *("processes", "url", "*.lock", "*.log", "*.zip", "cache", "tmp*", "worktrees"),
)


def add_files(archive: ZipFile, ignored: Path) -> int:
    """Add every file except `ignored` and any that is deleted meanwhile. Return how many were added."""
    before = len(archive.filelist)
    for name in _stored_names(""):
        with suppress(FileNotFoundError), default_storage.open(name) as source:
            _add(archive, ZipInfo(f"{_STORAGE}/{name}", time.gmtime()[:6]), source)
    for path in _home_files():
        with suppress(FileNotFoundError):
            if path != ignored and stat.S_ISREG(path.lstat().st_mode):
                _add_from_home(archive, path)
    return len(archive.filelist) - before


def check_room(archive: ZipFile) -> None:
    """Refuse if restoring would replace a different file. Those from an interrupted restore may stay."""
    for member, place, name in _members(archive):
        if place == _STORAGE:
            size = default_storage.size(name) if default_storage.exists(name) else member.file_size
        else:
            path = settings.RICEFACTOR_HOME / name
            size = path.stat().st_size if path.exists() else member.file_size
        if size != member.file_size:
            raise Refusal("NOT_EMPTY", f"{member.filename} exists here, and differs from the backup's.")


def restore_files(archive: ZipFile) -> int:
    """Write the files that are missing. Return how many files the backup has."""
    members = list(_members(archive))
    for member, place, name in members:
        with archive.open(member) as source:
            if place == _HOME:
                _write(settings.RICEFACTOR_HOME / name, source, member.external_attr >> 16 & 0o777)
            elif not default_storage.exists(name):
                default_storage.save(name, File(source))
    return len(members)


def _stored_names(folder: str) -> Iterator[str]:
    try:
        folders, names = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    yield from (folder + name for name in names)
    for name in folders:
        yield from _stored_names(f"{folder}{name}/")


def _home_files() -> Iterator[Path]:
    for top in settings.RICEFACTOR_HOME.iterdir():
        if any(fnmatch(top.name, pattern) for pattern in _LEFT_OUT):
            continue
        yield top
        for folder, folders, names in os.walk(top):
            if "CACHEDIR.TAG" in names:
                folders.clear()
            else:
                yield from (Path(folder, name) for name in names)


def _add_from_home(archive: ZipFile, path: Path) -> None:
    name = f"{_HOME}/{path.relative_to(settings.RICEFACTOR_HOME)}"
    member = ZipInfo.from_file(path, name, strict_timestamps=False)
    member.compress_type = ZIP_DEFLATED
    with path.open("rb") as source:
        _add(archive, member, source)


def _add(archive: ZipFile, member: ZipInfo, source: IO[bytes]) -> None:
    with archive.open(member, "w", force_zip64=True) as target:
        shutil.copyfileobj(source, target)


def _members(archive: ZipFile) -> Iterator[tuple[ZipInfo, str, str]]:
    for member in archive.infolist():
        place, _, name = member.filename.partition("/")
        if place in (_STORAGE, _HOME) and not member.is_dir():
            if name.startswith("/") or ".." in PurePosixPath(name).parts:
                raise Refusal("BAD_BACKUP", f"{member.filename} would land outside the installation.")
            yield member, place, name


def _write(path: Path, source: IO[bytes], mode: int) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.restoring")
        with draft.open("wb") as target:
            shutil.copyfileobj(source, target)
        draft.chmod(mode or 0o600)
        draft.rename(path)
