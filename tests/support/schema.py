"""An empty, migrated SQLite database for tests to copy. Migrating takes seconds, and copying no time."""

import fcntl
import hashlib
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

_CHECKOUT = Path(__file__).resolve().parents[2]
_CACHE = user_cache_path("ricefactor-tests")


@cache
def migrated_database():
    """The database's file, which is made again whenever a migration or a pinned version changes."""
    sources = [_CHECKOUT / "constraints.txt", *sorted(_CHECKOUT.glob("ricefactor/*/migrations/*.py"))]
    digest = hashlib.sha256()
    for source in sources:
        digest.update(bytes(source.relative_to(_CHECKOUT)) + source.read_bytes())
    path = _CACHE / f"{digest.hexdigest()[:16]}.sqlite3"
    _CACHE.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            _migrate(path)
    return path


def _migrate(path):
    with tempfile.TemporaryDirectory(dir=_CACHE) as home:
        command = [Path(sys.executable).with_name("rice-factor"), "repo", "list"]
        env = {"PATH": os.environ["PATH"], "RICEFACTOR_HOME": home}
        subprocess.run(command, cwd=home, env=env, check=True, stdout=subprocess.DEVNULL)
        made = Path(home, "db.sqlite3")
        with closing(sqlite3.connect(made)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        made.rename(path)
