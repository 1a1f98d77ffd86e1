"""The random secrets behind tokens and links."""

import hashlib
import secrets


def new_secret(prefix: str = "") -> str:
    """256 random bits, safe in a URL."""
    return prefix + secrets.token_urlsafe(32)


def hash_secret(secret: str) -> str:
    """Return the hash that is stored in place of a secret. A random one needs no salt or slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
