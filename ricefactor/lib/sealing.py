"""Encrypts the secrets and saved logins that the database must hold, with the installation's key."""

import base64
import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from ricefactor.lib.errors import Refusal


def _cipher() -> Fernet:
    return Fernet(
        base64.urlsafe_b64encode(salted_hmac("ricefactor.sessions", "v1", algorithm="sha256").digest())
    )


def seal(value: object) -> str:
    """Encrypt JSON data. The token includes the version of its format."""
    return _cipher().encrypt(json.dumps(value).encode()).decode()


def unseal(token: str) -> Any:
    """Decrypt a token from `seal`."""
    try:
        return json.loads(_cipher().decrypt(token))
    except InvalidToken:
        message = "A secret or login was saved under another secret key; save it again."
        raise Refusal("SECRET_UNREADABLE", message) from None
