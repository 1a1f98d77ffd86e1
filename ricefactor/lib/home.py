"""RICEFACTOR_HOME, the folder that holds one installation's data. This module does not import Django."""

import os
import secrets
import tempfile
from pathlib import Path

from platformdirs import user_data_path

DEFAULT_URL = "http://127.0.0.1:8000"


def home_path() -> Path:
    """Return the path of the data folder, which may not exist yet."""
    chosen = os.environ.get("RICEFACTOR_HOME")
    return Path(chosen).expanduser().resolve() if chosen else user_data_path("ricefactor")


def ensure_home() -> Path:
    """Return the data folder. If it is missing, create it so that only its owner can enter it."""
    home = home_path()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def secret_key(home: Path) -> str:
    """Return the secret key, generating it on first use. Concurrent processes get the same key."""
    path = home / "secret_key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=home) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            try:
                os.link(draft.name, path)
            except FileExistsError:
                return path.read_text().strip()
    return path.read_text().strip()


def remember_url(url: str) -> None:
    """Note where the server listens, so that other processes can build links to it."""
    (ensure_home() / "url").write_text(url)


def site_url(path: str = "") -> str:
    """Return an absolute URL under RICEFACTOR_URL, or else under the server's last address."""
    base = os.environ.get("RICEFACTOR_URL", "").strip()
    if not base:
        noted = home_path() / "url"
        base = noted.read_text().strip() if noted.exists() else DEFAULT_URL
    return base.rstrip("/") + path
